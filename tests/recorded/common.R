# Shared by the recording scripts, which `make record` runs from this folder.

save_json <- function(value, name) {
  jsonlite::write_json(value, paste0(name, ".json"),
                       auto_unbox = TRUE, digits = I(17), na = "null", null = "null")
}

load_samples <- function() jsonlite::read_json("samples.json", simplifyVector = TRUE)

# Positions of at most `most` evenly spread entries, which keeps the recordings small.
thin <- function(n, most = 40) unique(round(seq(1, n, length.out = min(n, most))))
