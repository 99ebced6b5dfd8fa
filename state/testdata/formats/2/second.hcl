staging "rates" {
  source = source.erp
  files  = "rates-*"
  key    = ["id"]
}
