import csv
import fileinput

with fileinput.input(mode="rb") as source:
    lines = [line.decode("utf-8-sig") for line in source]
# Spreadsheets save with semicolons where the comma is the decimal mark.
delimiter = max(",;\t", key="".join(lines[:1]).count)
table = csv.DictReader(lines, delimiter=delimiter)
rows = list(table)
print(f"{len(rows)} rows")
for column in table.fieldnames or []:
    print(f"{column}: {sum(not row[column] for row in rows)} missing")
