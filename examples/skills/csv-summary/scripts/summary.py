import csv
import fileinput

with fileinput.input(mode="rb") as lines:
    table = csv.DictReader(line.decode("utf-8-sig") for line in lines)
    rows = list(table)
    print(f"{len(rows)} rows")
    for column in table.fieldnames or []:
        print(f"{column}: {sum(not row[column] for row in rows)} missing")
