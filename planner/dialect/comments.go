package dialect

// CommentOnColumn describes a column of a table. Empty text takes the comment away.
func CommentOnColumn(d Dialect, table Names, column, text string) string {
	comment := d.Text(text)
	if text == "" && !isSnowflake(d) {
		comment = "NULL"
	}
	return "COMMENT ON COLUMN " + table.String() + "." + d.Ident(column) + " IS " + comment
}

// CommentOnViewColumn is CommentOnColumn for a view.
func CommentOnViewColumn(d Dialect, view Names, column, text string) string {
	if isSnowflake(d) { // Its COMMENT ON COLUMN takes only tables.
		return "ALTER VIEW " + view.String() + " ALTER COLUMN " + d.Ident(column) + " COMMENT " + d.Text(text)
	}
	return CommentOnColumn(d, view, column, text)
}
