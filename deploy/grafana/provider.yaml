# For /etc/grafana/provisioning/dashboards/. Put dashboard.json into the folder that it names.
apiVersion: 1
providers:
  - name: sledger
    type: file
    options:
      path: /var/lib/grafana/dashboards/sledger
