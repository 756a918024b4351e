import java.sql.*;
import java.time.*;
import java.util.*;

/** Looks around as a database browser does, and prints what clients.py does. */
public class Catalog {
    public static void main(String[] arguments) throws SQLException {
        String url = "jdbc:" + arguments[0];
        try (Connection connection = DriverManager.getConnection(url, "analyst", System.getenv("PGPASSWORD"))) {
            DatabaseMetaData catalog = connection.getMetaData();
            expect(List.of("sledger"), column(catalog.getCatalogs(), "TABLE_CAT"));
            expect(true, column(catalog.getSchemas(), "TABLE_SCHEM").contains("public"));
            expect(true, column(catalog.getTypeInfo(), "TYPE_NAME").contains("timestamptz"));
            expect(List.of(), column(catalog.getPrimaryKeys(null, "public", "jobs"), "COLUMN_NAME"));
            expect(List.of(), column(catalog.getImportedKeys(null, "public", "jobs"), "FKCOLUMN_NAME"));
            expect(List.of(), column(catalog.getIndexInfo(null, "public", "jobs", false, true), "INDEX_NAME"));
            expect(List.of("timestamptz"), column(catalog.getColumns(null, "public", "jobs", "ended_at"), "TYPE_NAME"));
            expect(false, column(catalog.getColumns(null, "public", "jobs", "%"), "REMARKS").contains(null));
            expect(true, column(catalog.getTables(null, null, "%", null), "TABLE_TYPE").contains("VIEW"));
            expect(List.of(), column(catalog.getFunctions(null, "public", "%"), "FUNCTION_NAME"));
            expect(false, catalog.getSQLKeywords().isEmpty());
            String[] views = {"VIEW"};
            System.out.println(String.join(" ", column(catalog.getTables(null, "public", "%", views), "TABLE_NAME")));
            System.out.println(String.join(" ", column(catalog.getColumns(null, "public", "jobs", "%"), "COLUMN_NAME")));

            connection.setAutoCommit(false);
            PreparedStatement first = connection.prepareStatement("SELECT min(started_at) FROM jobs WHERE account <> ALL (?)");
            first.setArray(1, connection.createArrayOf("text", new String[] {"a'b", "c"}));
            Instant startedAt = null;
            // From the fifth time on, the driver prepares it on the server and asks for binary rows.
            for (int time = 0; time < 7; time++) {
                ResultSet row = first.executeQuery();
                row.next();
                expect(startedAt == null ? row.getTimestamp(1).toInstant() : startedAt, row.getTimestamp(1).toInstant());
                startedAt = row.getTimestamp(1).toInstant();
            }
            System.out.println(startedAt.getEpochSecond());

            PreparedStatement midnight = connection.prepareStatement("SELECT TIMESTAMPTZ '2026-02-28 15:00Z' = ? AS is_local");
            for (Object day : List.of(java.sql.Date.valueOf("2026-03-01"), LocalDate.parse("2026-03-01"))) {
                midnight.setObject(1, day);
                expect(List.of("t"), column(midnight.executeQuery(), "is_local"));
            }

            PreparedStatement totals = connection.prepareStatement(
                "SELECT account, sum(tres_seconds) FROM usage_hourly WHERE tres = ? AND hour >= ? AND hour < ? GROUP BY 1 ORDER BY 1");
            totals.setFetchSize(3);
            totals.setString(1, "cpu");
            totals.setTimestamp(2, Timestamp.from(Instant.parse("2026-03-01T00:00:00Z")));
            totals.setObject(3, OffsetDateTime.parse("2026-04-01T09:00:00+09:00"));
            for (ResultSet rows = totals.executeQuery(); rows.next(); ) {
                System.out.println(rows.getString(1) + "," + rows.getBigDecimal(2));
            }
            connection.commit();
        }
    }

    static List<String> column(ResultSet rows, String name) throws SQLException {
        List<String> values = new ArrayList<>();
        while (rows.next()) {
            values.add(rows.getString(name));
        }
        return values;
    }

    static void expect(Object expected, Object found) {
        if (!expected.equals(found)) {
            throw new AssertionError(found + ", not " + expected);
        }
    }
}
