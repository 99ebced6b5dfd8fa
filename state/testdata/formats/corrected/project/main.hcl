source "files" "erp" {
  path = "data"
}

staging "t" {
  source = source.erp
  files  = "t-*.csv"
  key    = ["id"]
}

serving "select" "base" {
  from    = staging.t
  columns = { net = n + 10 }
}

# The release kept these two as they were when net was n + 1.
serving "select" "doubled" {
  from    = serving.base
  columns = { v = sql("net * 2", "bigint") }
}

serving "select" "next" {
  from    = serving.doubled
  columns = [v]
}

# The release matched the composed letter.
serving "select" "accented" {
  from    = staging.t
  where   = word == "e\u0301"
  columns = {}
}

# These two were right.
serving "select" "sound" {
  from    = staging.t
  columns = { v = sql("n * 2", "bigint") }
}

serving "select" "composed" {
  from    = staging.t
  where   = word == "\u00e9"
  columns = { "cafe\u0301" = word }
}
