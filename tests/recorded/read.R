# What R's readers make of small tables. Each case keeps its text and its arguments.
source("common.R")

case <- function(reader, text, ...) {
  path <- tempfile()
  writeBin(charToRaw(text), path)
  frame <- match.fun(reader)(path, ...)
  list(reader = reader, text = text, arguments = list(...), names = I(names(frame)),
       classes = I(unname(sapply(frame, class))),
       row_names = if (.row_names_info(frame) > 0) I(rownames(frame)),
       columns = unname(lapply(frame, function(column) {
         I(if (is.double(column)) sprintf("%.17g", column) else column)
       })))
}

save_json(list(
  spaces_and_tabs = case("read.table", "  a \t b\n\n 1   2.5 \n3\t4e-2\n", header = TRUE),
  no_header = case("read.table", "1 2.5\n3 4\n"),
  unannounced_header = case("read.table", "a b\n1 2\n3 4\n"),
  row_names = case("read.table", " a b \r\n31 1.5 2\r\n32 3 4\r\n", header = TRUE),
  row_names_announce_header = case("read.table", "a b\nr1 1 2\nr2 3 4\n"),
  one_column_with_row_names = case("read.table", "a\nr1 1.5\nr2 3\n", header = TRUE),
  comments = case("read.table", "# top\na b # names\n  # in\n1 x#y\n2 \"u#v\" # c\n", header = TRUE),
  quotes = case("read.table", "a b c\n'x y' it's \"1\"\n\"p 'q'\" \"r\\\"s\" '2'\n", header = TRUE),
  missing = case("read.table", "a b c d\nNA . na \"NA\"\n1 2 N/A x\n", header = TRUE),
  logical = case("read.table", "a b c d\nT true T T\nFALSE false NA 1\n", header = TRUE),
  numbers = case("read.table", "a b c d e f\n0x1A inf nan 3000000000 1. 007\n2 -Infinity 1 1.5 +2 010\n",
                 header = TRUE),
  names = case("read.table", "1x b-c if _a .1 a a a.1 NA 长度 x%\n1 2 3 4 5 6 7 8 9 10 11\n", header = TRUE),
  names_as_given = case("read.table", "1x b-c\n1 2\n", header = TRUE, check.names = FALSE),
  numbers_as_names = case("read.table", "2019 2020\n1 2\n3 4\n5 6\n", header = TRUE),
  word_among_numbers = case("read.table", "id dose\nA placebo\nB 5\nC 10\nD 20\n", header = TRUE),
  all_text = case("read.table", "a b\nx y\nz w\n", header = TRUE),
  commas_in_text = case("read.table", "a b\nx,y 1\nz,w 2\n", header = TRUE),
  codes_beside_points = case("read.table", "a b\n1,2 1.5\n3,4 2.5\n", header = TRUE),
  tabs = case("read.table", "a a\tb\tc\nx y\t\t\nz\t2\tw\n", header = TRUE, sep = "\t"),
  decimal_comma = case("read.table", "a;b\n1,234;2.5\n", header = TRUE, sep = ";", dec = ","),
  skip_and_nrows = case("read.table", "x y\n0 0\na b\n1 2\n3 4\nend\n", header = TRUE, skip = 2, nrows = 2),
  na_strings = case("read.table", "a b\n. NA\n1 -99\n", header = TRUE, na.strings = c(".", "-99")),
  fill = case("read.table", "a b c\n1 2 3\n4\n5 6 7\n", header = TRUE, fill = TRUE),
  col_names = case("read.table", "1 2\n3 4\n", col.names = c("p", "q r")),
  classes = case("read.table", "a b c d\n01 x 1 5\n02 y 2 6\n", header = TRUE,
                 colClasses = c("character", "factor", "numeric", "NULL")),
  factors = case("read.table", "a b\n1 x\n2 y\n", header = TRUE, stringsAsFactors = TRUE),
  chosen_row_names = case("read.table", "a b\n1 x\n2 y\n", header = TRUE, row.names = 2),
  csv = case("read.csv", "a,b,c\n1,,x\n,2.5,\n"),
  csv_quotes = case("read.csv", "a,b\n\"x\"\"y\",it's\n\"p,\nq\",#3\n"),
  csv_short_row = case("read.csv", "a,b\n1,2\n3\n"),
  csv_one_column = case("read.csv", "full name\nAl Jones\nBo Smith\n"),
  csv_spaces_in_text = case("read.csv", "a,b\nRoom 5 6 7,x\nRoom 1 2 3,y\n"),
  csv_hashes = case("read.csv", "#,colour\n#1,#fff\n#2,#000\n"),
  csv_spreadsheet_error = case("read.csv", "a,b\n#DIV/0!,1\n2,3\n4,5\n6,7\n"),
  csv_first_row_dirty = case("read.csv", "a,b\nabout 5,1\n2,3\n4,5\n6,7\n"),
  csv_no_header = case("read.csv", "1,5\n2,5\n", header = FALSE)
), "read")
