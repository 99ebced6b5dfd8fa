name: SQL Server

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  scenarios:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    services:
      sqlserver:
        image: mcr.microsoft.com/mssql/server:2022-latest
        env:
          ACCEPT_EULA: "Y"
          MSSQL_AGENT_ENABLED: "true"
          MSSQL_SA_PASSWORD: Only-for-run-${{ github.run_id }}
        ports:
          - 127.0.0.1:1433:1433
        # The server answers before its agent runs, and CDC needs both.
        options: >-
          --health-cmd "/opt/mssql-tools18/bin/sqlcmd -C -b -U sa -P $MSSQL_SA_PASSWORD -Q \"IF NOT EXISTS (SELECT 1 FROM sys.dm_exec_sessions WHERE program_name LIKE 'SQLAgent%') THROW 50000, 'no agent', 1\""
          --health-interval 5s
          --health-retries 36
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: go test -tags minicore_disabled ./executor/source/sqlserver ./executor/audit -run '^TestSQLServer' -v -p 1 -parallel 6 -timeout 85m
        env:
          CHRONOFORM_TEST_SQLSERVER: sqlserver://sa:Only-for-run-${{ github.run_id }}@127.0.0.1:1433?encrypt=true&TrustServerCertificate=true
