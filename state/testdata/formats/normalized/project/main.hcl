source "files" "erp" {
  path = "data"
}

staging "dumped" {
  source  = source.erp
  files   = "dumped-*"
  key     = ["day"]
  capture = "snapshots"
}

staging "feed" {
  source = source.erp
  files  = "feed-*"
  key    = ["day"]
}

staging "mixed" {
  source = source.erp
  files  = "mixed-*"
  key    = ["name"]
}

staging "noted" {
  source  = source.erp
  files   = "noted-*"
  key     = ["id"]
  capture = "snapshots"
}

staging "sized" {
  source = source.erp
  files  = "sized-*"
  key    = ["size"]
}

staging "texts" {
  source = source.erp
  files  = "texts-*"
  key    = ["name"]
}
