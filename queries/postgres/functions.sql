-- Macros by which DuckDB gives PostgreSQL's values.
--
-- One named `pg.NAME/N` stands in for each call of NAME with N arguments. The others are called by
-- services/support/postgres/src/dialect. None is overloaded by type, since DuckDB takes the first
-- overload whenever an argument is an aggregate.

-- A double may stand for a numeric, as the result of a division does. PostgreSQL too takes 15 digits of a double.
CREATE TEMP MACRO "pg.digits"(x) AS CASE typeof(x)
    WHEN 'DOUBLE' THEN printf('%.15g', TRY_CAST(x AS DOUBLE))
    WHEN 'FLOAT' THEN printf('%.6g', TRY_CAST(x AS DOUBLE))
    ELSE x::VARCHAR
END;
CREATE TEMP MACRO "pg.snapped"(x) AS
    if(typeof(x) = 'DOUBLE' AND abs(TRY_CAST(x AS DOUBLE)) < 1e15, cast_to_type("pg.digits"(x), x), x);
-- Where two decimals must have one type, DuckDB keeps all the whole digits of each, and rounds away the
-- decimals that then do not fit in 38. With 22 whole digits, there is room for 16.
CREATE TEMP MACRO "pg.narrow"(x) AS (x + 0::DECIMAL(38, 0))
    .replace_type(NULL::DECIMAL(38, 0), NULL::DECIMAL(22, 0)).replace_type(NULL::DECIMAL(38, 1), NULL::DECIMAL(23, 1))
    .replace_type(NULL::DECIMAL(38, 2), NULL::DECIMAL(24, 2)).replace_type(NULL::DECIMAL(38, 3), NULL::DECIMAL(25, 3))
    .replace_type(NULL::DECIMAL(38, 4), NULL::DECIMAL(26, 4)).replace_type(NULL::DECIMAL(38, 5), NULL::DECIMAL(27, 5))
    .replace_type(NULL::DECIMAL(38, 6), NULL::DECIMAL(28, 6)).replace_type(NULL::DECIMAL(38, 7), NULL::DECIMAL(29, 7))
    .replace_type(NULL::DECIMAL(38, 8), NULL::DECIMAL(30, 8)).replace_type(NULL::DECIMAL(38, 9), NULL::DECIMAL(31, 9))
    .replace_type(NULL::DECIMAL(38, 10), NULL::DECIMAL(32, 10)).replace_type(NULL::DECIMAL(38, 11), NULL::DECIMAL(33, 11))
    .replace_type(NULL::DECIMAL(38, 12), NULL::DECIMAL(34, 12)).replace_type(NULL::DECIMAL(38, 13), NULL::DECIMAL(35, 13))
    .replace_type(NULL::DECIMAL(38, 14), NULL::DECIMAL(36, 14)).replace_type(NULL::DECIMAL(38, 15), NULL::DECIMAL(37, 15));
CREATE TEMP MACRO "pg.numeric"(x) AS "pg.narrow"("pg.snapped"(x));
-- A difference of doubles has no more true digits than the larger of them had.
CREATE TEMP MACRO "pg.to_digits_of"(x, size) AS if(
    typeof(x) = 'DOUBLE' AND size BETWEEN 1e-200 AND 1e15,
    cast_to_type(round(x::DOUBLE * pow(10, 14 - floor(log10(size)))) / pow(10, 14 - floor(log10(size))), x), x
);
CREATE TEMP MACRO "pg.difference"(a, b) AS
    ["pg.to_digits_of"(it.one - it.other, greatest(abs(it.one), abs(it.other))::DOUBLE) FOR it IN [{'one': a, 'other': b}]][1];
CREATE TEMP MACRO "pg.whole"(x) AS
    if(typeof(x) = 'DOUBLE', cast_to_type(round(TRY_CAST("pg.snapped"(x) AS DOUBLE))::VARCHAR, x), x);
CREATE TEMP MACRO "pg.whole_unless_half"(x) AS if(
    typeof(x) = 'DOUBLE' AND abs(TRY_CAST(x AS DOUBLE)) % 2 = 0.5,
    error('a half is rounded one way in a numeric, and another in a float. Cast this value to one of the two'), "pg.whole"(x)
);
-- DuckDB would round the text 1.5.
CREATE TEMP MACRO "pg.whole_text"(text) AS
    if(NOT regexp_full_match(text, '\s*[-+]?[0-9]+\s*'), error('invalid input syntax for an integer: ' || text), text);

-- Whole numbers are exact as doubles, so 0.3 / 0.1 is worked out as 3 / 1.
CREATE TEMP MACRO "pg.scale"(x) AS coalesce(TRY_CAST(regexp_extract(typeof(x), ',([0-9]+)\)', 1) AS INTEGER), 0);
CREATE TEMP MACRO "pg.scaled"(x, places) AS round(x::DOUBLE * pow(10, places));
CREATE TEMP MACRO "pg.quotient"(a, b) AS if(
    'DOUBLE' IN (typeof(a), typeof(b)), a / b,
    "pg.scaled"(a, greatest("pg.scale"(a), "pg.scale"(b))) / "pg.scaled"(b, greatest("pg.scale"(a), "pg.scale"(b)))
);
CREATE TEMP MACRO "pg.div/2"(a, b) AS trunc("pg.quotient"(a, b))::HUGEINT;
CREATE TEMP MACRO "pg.remainder"(a, b) AS "pg.difference"(a, b * trunc("pg.snapped"("pg.quotient"(a, b)))::DECIMAL(18, 0));
CREATE TEMP MACRO "pg.width_bucket/4"(x, low, high, count) AS CASE
    WHEN low >= high THEN error('width_bucket needs its lower bound first')
    WHEN x < low THEN 0
    WHEN x >= high THEN count + 1
    ELSE floor("pg.quotient"((x - low) * count, high - low))::INTEGER + 1
END::INTEGER;
CREATE TEMP MACRO "pg.finite"(x) AS if(NOT isfinite(x), error('a power is out of range, or is no real number'), x);
CREATE TEMP MACRO "pg.to_hex/1"(x) AS lower(to_hex(x));
CREATE TEMP MACRO "pg.pg_size_pretty/1"(bytes) AS CASE
    WHEN abs(bytes) < 10240 THEN bytes || ' bytes'
    WHEN abs(bytes) < 20479 * 512 THEN round(bytes / 1024)::HUGEINT || ' kB'
    WHEN abs(bytes) < 20479 * pow(2, 19) THEN round(bytes / pow(2, 20))::HUGEINT || ' MB'
    WHEN abs(bytes) < 20479 * pow(2, 29) THEN round(bytes / pow(2, 30))::HUGEINT || ' GB'
    WHEN abs(bytes) < 20479 * pow(2, 39) THEN round(bytes / pow(2, 40))::HUGEINT || ' TB'
    ELSE round(bytes / pow(2, 50))::HUGEINT || ' PB'
END;

-- Text.
CREATE TEMP MACRO "pg.text"(x) AS CASE
    WHEN typeof(x) IN ('DOUBLE', 'FLOAT') THEN if(
        regexp_full_match(x::VARCHAR, if(typeof(x) = 'FLOAT', '-?[0-9]{7,}\..*', '-?[0-9]{16}\..*')),
        error('a float this large cannot be cast to text. Cast it to numeric first'), regexp_replace(x::VARCHAR, '\.0$', '')
    )
    WHEN typeof(x) = 'INTERVAL' THEN replace(x::VARCHAR, 'month', 'mon')
        .regexp_replace('(-1 [a-z]+)', '\1s', 'g').regexp_replace('(-[0-9]+ [a-z]+) ([0-9])', '\1 +\2', 'g')
    WHEN suffix(typeof(x), '[]') THEN error('an array cannot be cast to text. Use array_to_string')
    ELSE x::VARCHAR
END;
CREATE TEMP MACRO "pg.letter"(flag) AS left(flag::VARCHAR, 1);
CREATE TEMP MACRO "pg.two_digits"(number) AS if(number < 0, error('to_char of a negative interval'), printf('%02d', number));
CREATE TEMP MACRO "pg.substring_from"(text, first) AS substr(text, if(first < 1, 1, first));
CREATE TEMP MACRO "pg.substring_for"(text, first, count) AS if(
    count < 0, error('negative substring length not allowed'),
    substr(text, if(first < 1, 1, first), CASE WHEN first >= 1 THEN count WHEN first + count < 1 THEN 0 ELSE first + count - 1 END)
);
CREATE TEMP MACRO "pg.extracted"(text, pattern, part) AS if(regexp_matches(text, pattern), regexp_extract(text, pattern, part), NULL);
CREATE TEMP MACRO "pg.lpad/2"(text, width) AS lpad(text, width::INTEGER, ' ');
CREATE TEMP MACRO "pg.rpad/2"(text, width) AS rpad(text, width::INTEGER, ' ');
CREATE TEMP MACRO "pg.upper/1"(text) AS replace(upper(text), 'ẞ', 'ß');
CREATE TEMP MACRO "pg.octet_length/1"(text) AS if(typeof(text) = 'BLOB', error('octet_length of bytes'), strlen(text::VARCHAR));
CREATE TEMP MACRO "pg.groups"(text, pattern, parts) AS if(regexp_matches(text, pattern), parts, NULL);
CREATE TEMP MACRO "pg.split_part/3"(text, separator, place) AS
    if(separator = '', if(abs(place) = 1, text, left(text, 0)), split_part(text, separator, place));
CREATE TEMP MACRO "pg.btrim/1"(text) AS trim(text);
CREATE TEMP MACRO "pg.btrim/2"(text, characters) AS trim(text, characters);
CREATE TEMP MACRO "pg.initcap/1"(text) AS
    array_to_string([upper(word[1]) || lower(word[2:]) FOR word IN regexp_extract_all(text, '[\pL\pN]+|[^\pL\pN]+')], '');
CREATE TEMP MACRO "pg.quote_ident/1"(name) AS
    if(regexp_full_match(name, '[a-z_][a-z0-9_]*') AND name NOT IN ('offset', 'user', 'table'), name, chr(34) || replace(name, chr(34), chr(34) || chr(34)) || chr(34));

-- A rounded number, in a picture with so many `slots` before its point. A `width` of 0 is no padding.
CREATE TEMP MACRO "pg.picture"(number, separator, slots, least_whole, least_decimals, width) AS [
    if(width = 0, shown, lpad(shown, width, ' '))
    FOR shown IN [
        if(it.is_negative, '-', '') || CASE
            WHEN len(it.whole) > slots THEN error('the number does not fit its pattern')
            WHEN it.whole = '' AND least_whole = 0 AND it.decimals = '' AND (width = 0 AND least_decimals = 0 OR NOT it.has_point) THEN '0'
            ELSE reverse(array_to_string(regexp_extract_all(reverse(lpad(it.whole, greatest(len(it.whole), least_whole)::INTEGER, '0')), '.{1,3}'), separator))
        END || if(it.has_point, '.' || rpad(it.decimals, greatest(len(it.decimals), least_decimals)::INTEGER, '0'), '')
        FOR it IN [
            {
                'is_negative': prefix(text, '-'), 'whole': ltrim(split_part(text, '.', 1), '-0'),
                'decimals': rtrim(split_part(text, '.', 2), '0'), 'has_point': contains(text, '.')
            }
            FOR text IN [number::VARCHAR] IF text IS NOT NULL
        ]
    ]
][1];

-- Arrays.
-- Nothing is known to be, or not to be, in a list that is NULL.
CREATE TEMP MACRO "pg.or_unknown"(items) AS coalesce(items, [NULL]);
CREATE TEMP MACRO "pg.array_length/2"(items, dimension) AS if(dimension = 1, nullif(len(items), 0), NULL)::INTEGER;
CREATE TEMP MACRO "pg.array_upper/2"(items, dimension) AS "pg.array_length/2"(items, dimension);
CREATE TEMP MACRO "pg.array_lower/2"(items, dimension) AS sign("pg.array_length/2"(items, dimension))::INTEGER;
CREATE TEMP MACRO "pg.cardinality/1"(items) AS json_array_length(if(typeof(items) LIKE 'MAP(%)', to_json(json_keys(to_json(items))), to_json(items)))::INTEGER;
CREATE TEMP MACRO "pg.array_remove/2"(items, unwanted) AS [item FOR item IN items IF item IS DISTINCT FROM unwanted];
CREATE TEMP MACRO "pg.array_cat/2"(first, second) AS if(first IS NULL, second, list_concat(first, second));
-- A NULL is in no array.
CREATE TEMP MACRO "pg.has_all"(items, wanted) AS list_has_all(items, wanted) AND (items IS NULL OR list_count(wanted) = len(wanted));
-- DuckDB would count a negative one from the end.
CREATE TEMP MACRO "pg.subscript"(place) AS if(place < 0, 0, place);
CREATE TEMP MACRO "pg.array_to_string/2"(items, separator) AS
    if(items IS NULL OR separator IS NULL, NULL, coalesce(array_to_string(items, separator), ''));
-- PostgreSQL multiplies doubles, so 0.55 of 100 values is the 56th.
CREATE TEMP MACRO "pg.place_of"(fraction, count) AS CASE
    WHEN fraction::DOUBLE NOT BETWEEN 0 AND 1 THEN error('a percentile must be between 0 and 1')
    WHEN fraction::DOUBLE * count = 0 THEN 1
    ELSE ceil(fraction::DOUBLE * count)::BIGINT
END;
CREATE TEMP MACRO "pg.percentile"(sorted, count, fraction) AS sorted["pg.place_of"(fraction, count)];
CREATE TEMP MACRO "pg.percentiles"(sorted, count, fractions) AS
    if(count = 0, NULL, list_select(sorted, ["pg.place_of"(fraction, count) FOR fraction IN fractions]));
CREATE TEMP MACRO "pg.string_to_array/2"(text, separator) AS
    CASE WHEN text = '' THEN [] WHEN separator = '' THEN [text] ELSE string_split(text, coalesce(separator, '')) END;

-- Times.
CREATE TEMP MACRO "pg.date_trunc/3"(unit, moment, zone) AS if(
    -- An hour that the clocks repeat keeps its offset.
    regexp_matches(lower(unit), '^(h|mi|s)'),
    moment::TIMESTAMPTZ - (timezone(zone, moment::TIMESTAMPTZ) - date_trunc(unit, timezone(zone, moment::TIMESTAMPTZ))),
    timezone(zone, date_trunc(unit, timezone(zone, moment::TIMESTAMPTZ)))
);
CREATE TEMP MACRO "pg.date_bin/3"(stride, moment, origin) AS time_bucket(stride::INTERVAL, moment, cast_to_type(origin, moment));
CREATE TEMP MACRO "pg.months_of"(span) AS year(span) * 12 + month(span);
CREATE TEMP MACRO "pg.days_of"(span) AS day(span);
CREATE TEMP MACRO "pg.microseconds_of"(span) AS (hour(span) * 60 + minute(span)) * 60000000 + microsecond(span);
CREATE TEMP MACRO "pg.interval"(months, days, microseconds) AS
    to_months(months::INTEGER) + to_days(days::INTEGER) + to_microseconds(microseconds::BIGINT);
CREATE TEMP MACRO "pg.make_interval"(years := 0, months := 0, weeks := 0, days := 0, hours := 0, mins := 0, secs := 0) AS
    "pg.interval"(years * 12 + months, weeks * 7 + days, (hours::BIGINT * 60 + mins) * 60000000 + round(secs * 1e6)::BIGINT);
CREATE TEMP MACRO "pg.justify_hours/1"(span) AS if(
    "pg.days_of"(span) * sign("pg.microseconds_of"(span)) < 0, error('justify_hours of days and hours with different signs'),
    "pg.interval"("pg.months_of"(span), "pg.days_of"(span) + "pg.microseconds_of"(span) // 86400000000, "pg.microseconds_of"(span) % 86400000000)
);
CREATE TEMP MACRO "pg.in_json"(moment) AS regexp_replace(replace(moment::VARCHAR, ' ', 'T'), '(T.*[-+][0-9]{2})$', '\1:00');
-- As it is sent.
CREATE TEMP MACRO "pg.in_parts"(span) AS
    if(span IS NULL, NULL, {'months': "pg.months_of"(span), 'days': "pg.days_of"(span), 'microseconds': "pg.microseconds_of"(span)});

-- The ledger's times are in UTC, and here they say so. A cast would ask the calendar about each.
CREATE TEMP MACRO "pg.instant"(moment) AS make_timestamptz(epoch_us(moment));
CREATE TEMP MACRO "pg.in_utc"(moment) AS make_timestamp(epoch_us(moment::TIMESTAMPTZ));
CREATE TEMP MACRO "pg.all_in_utc"(moments) AS ["pg.in_utc"(each) FOR each IN moments::TIMESTAMPTZ[]];
CREATE TEMP MACRO "pg.attribute_at/5"(of_cluster, of_owner, of_name, of_key, moment) AS
    store.main.attribute_at(of_cluster, of_owner, of_name, of_key, "pg.in_utc"(moment));
CREATE TEMP MACRO "pg.is_within/4"(of_cluster, of_account, ancestors, moment) AS
    store.main.is_within(of_cluster, of_account, ancestors, "pg.in_utc"(moment));
CREATE TEMP MACRO "pg.periods"(edges, days := NULL) AS TABLE
    SELECT * REPLACE ("pg.instant"(period_from) AS period_from, "pg.instant"(period_to) AS period_to) FROM periods("pg.all_in_utc"(edges), days);
CREATE TEMP MACRO "pg.totals_during"(edges, days := NULL, with_undated := false) AS TABLE
    SELECT * REPLACE ("pg.instant"(period_from) AS period_from, "pg.instant"(period_to) AS period_to) FROM totals_during("pg.all_in_utc"(edges), days, with_undated);
CREATE TEMP MACRO "pg.runs_during"(edges, days := NULL, with_undated := false) AS TABLE
    SELECT * REPLACE (
        "pg.instant"(period_from) AS period_from, "pg.instant"(period_to) AS period_to,
        "pg.instant"(started_at) AS started_at, "pg.instant"(ended_at) AS ended_at
    )
    FROM runs_during("pg.all_in_utc"(edges), days, with_undated);
CREATE TEMP MACRO "pg.tariffs_during"(of_cluster, edges, days := NULL) AS TABLE
    SELECT * REPLACE ("pg.instant"(period_from) AS period_from, "pg.instant"(period_to) AS period_to) FROM tariffs_during(of_cluster, "pg.all_in_utc"(edges), days);
CREATE TEMP MACRO "pg.accounts_at"(moments) AS TABLE SELECT * REPLACE ("pg.instant"(moment) AS moment) FROM accounts_at("pg.all_in_utc"(moments));
