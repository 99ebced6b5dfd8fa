moved {
  from = staging.clients
  to   = staging.customers
}

removed {
  from    = staging.scrap
  destroy = false
}
