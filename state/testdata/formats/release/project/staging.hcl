staging "orders" {
  description     = "Orders, as the ERP exports them"
  source          = source.erp
  files           = "orders-*.csv"
  key             = ["id"]
  rename          = { amount = "net" }
  types           = { amount = "decimal(12,2)" }
  exclude_columns = ["card"]
}

staging "customers" {
  source      = source.erp
  files       = "customers-*.csv"
  key         = ["id"]
  capture     = "snapshots"
  backdate    = true
  allow_empty = true
}

# Its dates and numbers are regional, and how to read them is found from the values.
staging "rates" {
  source = source.erp
  files  = "rates-*.csv"
  key    = ["day", "currency"]
}

# Here the format block tells.
staging "refunds" {
  source  = source.erp
  files   = "**/refunds-*.txt"
  key     = ["id"]
  columns = ["customer_id", "net", "booked"]
  capture = "net_changes"
  format {
    operation         = "kind"
    time              = "at"
    order             = ["n"]
    delimiter         = "|"
    encoding          = "windows-1252"
    null              = "NIL"
    header            = ["kind", "at", "n", "id", "customer_id", "net", "booked"]
    quoted            = false
    date_format       = "DD/MM/YYYY"
    decimal_separator = ","
  }
}

# The types of its columns are inferred, but for the last two.
staging "samples" {
  source = source.erp
  files  = "samples-*.csv"
  key    = ["id"]
  types  = { bytes = "binary", doc = "json" }
}

staging "parcels" {
  source = source.erp
  files  = "parcels-*.jsonl"
  key    = ["id"]
}

staging "leads" {
  source = source.crm
  table  = "dbo.Leads"
}

staging "accounts" {
  source          = source.shop
  table           = "accounts"
  exclude_columns = ["password"]
}

staging "open_accounts" {
  source  = source.shop
  query   = <<-SQL
    SELECT id,   name
    FROM accounts WHERE state = 'open';
  SQL
  key     = ["id"]
  capture = "snapshots"
}
