# For /etc/grafana/provisioning/datasources/. Grafana takes the two variables from its environment.
apiVersion: 1
datasources:
  - name: sledger
    uid: sledger
    type: grafana-postgresql-datasource
    # The server's `server.postgres`, such as ledger:9478.
    url: $SLEDGER_POSTGRES
    user: grafana
    secureJsonData:
      # From `sledger token grafana --role analyst`.
      password: $SLEDGER_TOKEN
    jsonData:
      database: sledger
      postgresVersion: 1500
      # For a server on this host that has no TLS, use disable.
      sslmode: verify-full
      maxOpenConns: 8
