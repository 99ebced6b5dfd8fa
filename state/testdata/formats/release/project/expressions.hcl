serving "select" "operators" {
  from = staging.samples
  columns = {
    arithmetic = (n + 1) * price - -n % 4
    quotient   = n / 4 + ratio
    compared   = n < 1 || n <= 2 || n > 30 || n >= 40 || !(n == 7) && n != 8
    absent     = word == null
    chosen     = flag ? n : price
    joined     = "${word}-${n} on ${day}"
    directive  = "%{if flag}yes%{else}no%{endif}"
  }
}

serving "select" "literals" {
  from = staging.samples
  columns = {
    whole      = 42
    negative   = -7
    fraction   = 1.50
    long       = 12345678901234567890
    huge       = 1e40
    computed   = 1 / 8
    truth      = true
    nothing    = cast(null, "bigint")
    empty      = ""
    escaped    = "it's \"é\" \\ \t$${x} %%{y} \U0001F600"
    heredoc    = <<-TEXT
      two
      lines
    TEXT
    a_date     = date("2024-01-31")
    a_moment   = timestamp("2024-01-31 10:00:00.5")
    by_date    = day > "2024-01-15"
    by_moment  = moment < "2024-02-01 10:00"
    by_instant = instant >= "2024-01-31T10:00:00+01:00"
    by_time    = clock == "10:30"
    by_uuid    = token == "123E4567-E89B-12D3-A456-426614174000"
    variable   = var.vat
    repeated   = "%{for state in var.paid_states}${state};%{endfor}"
    constants  = local.constants
  }
}

serving "select" "functions" {
  from = staging.samples
  columns = {
    first      = coalesce(word, "none")
    unless     = nullif(n, 7)
    most       = greatest(n, price, 3)
    fewest     = least(day, moment)
    listed     = contains([7, 8.5], n)
    size       = abs(price)
    down       = floor(price)
    up         = ceil(ratio)
    rounded    = round(price)
    tens       = round(n, -1)
    third      = divide(price, 3, 4)
    small      = lower(word)
    capital    = upper(word)
    letters    = length(word)
    replaced   = replace(word, "a", "o")
    trimmed    = trim(word)
    stripped   = trim(word, "A ")
    rest       = substr(word, 1)
    part       = substr(word, -3, 2)
    alike      = like(word, "%a\\_%")
    its_day    = date(moment)
    midnight   = timestamp(day)
    calendar   = year(day) * 10000 + month(moment) * 100 + day(instant)
    week       = date_trunc("week", day)
    later      = date_add("month", n, day)
    hours      = date_diff("hour", day, moment)
    in_tokyo   = convert_timezone("UTC", "Asia/Tokyo", moment)
    surrogate  = hash(n, word, null, price, day, moment, instant, clock, token, bytes, flag)
    raw        = sql("CAST(${n} * 2 + ${var.vat} * 100 AS bigint)", "bigint")
    per_engine = sql({ duckdb = "pow(${n}, 2)", postgres = "power(${n}, 2)", snowflake = "square(${n})" }, "double")
  }
}

serving "select" "casts" {
  from = staging.samples
  columns = {
    to_boolean     = cast(n, "boolean")
    to_bigint      = cast(price, "bigint")
    to_decimal     = cast(ratio, "decimal(9,3)")
    to_double      = cast(n, "double")
    to_text        = cast(price, "text")
    to_binary      = cast(cast(bytes, "text"), "binary")
    to_date        = cast(instant, "date")
    to_time        = cast(moment, "time")
    to_timestamp   = cast(instant, "timestamp")
    to_timestamptz = cast(moment, "timestamptz")
    to_uuid        = cast(cast(token, "text"), "uuid")
    to_json        = cast(cast(doc, "text"), "json")
  }
}

locals {
  list = ["b", "a", "b", ""]
  map  = { x = 1, y = 2 }

  constants = jsonencode([
    abs(-1), ceil(1.5), floor(1.5), log(8, 2), max(1, 2), min(1, 2), parseint("ff", 16), pow(2, 3), signum(-2),
    chomp("a\n"), format("%03d", 7), formatlist("<%s>", local.list), indent(2, "a\nb"), join("-", local.list),
    lower("A"), regex("[a-z]+", "1ab"), regexall("[a-z]", "1ab"), replace("aa", "a", "b"), split(",", "a,b"),
    strlen("abc"), strrev("abc"), substr("abc", 1, 1), title("a b"), trim("xax", "x"), trimprefix("ab", "a"),
    trimspace(" a "), trimsuffix("ab", "b"), upper("a"),
    chunklist(local.list, 2), coalesce(null, "a"), coalescelist([], [1]), compact(local.list), concat([1], [2]),
    contains(local.list, "a"), distinct(local.list), element(local.list, 5), flatten([[1], [2]]), keys(local.map),
    length(local.list), lookup(local.map, "z", 0), merge(local.map, { z = 3 }), range(3), reverse(local.list),
    setintersection([1, 2], [2]), setproduct([1], [2]), setsubtract([1, 2], [2]), setunion([1], [2]),
    slice(local.list, 1, 2), sort(local.list), values(local.map), zipmap(["k"], [1]),
    csvdecode("a\n1\n"), jsondecode("{\"a\":1}"), formatdate("YYYY", "2024-01-31T00:00:00Z"),
    timeadd("2024-01-31T00:00:00Z", "1h"), tobool("true"), tonumber("1"), tostring(1), tolist([1]), tomap(local.map),
    toset(local.list), can(local.map.z), try(local.map.z, 0), file("fixtures/dbo.Leads.schema"),
    [for k, v in local.map : "${k}${v}" if v > 1],
  ])
}
