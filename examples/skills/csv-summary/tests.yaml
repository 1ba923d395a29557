cases:
  - files: {stock.csv: "item,count\nlamp,3\nboots,\n"}
    arguments: {script: scripts/summary.py, args: [stock.csv]}
    output: {exit_code: 0, stdout: "2 rows\nitem: 0 missing\ncount: 1 missing\n"}
  - name: reads semicolons
    arguments: {script: scripts/summary.py, stdin: "item;price\r\nlamp;2,50\r\nboots;\r\n"}
    output: {exit_code: 0, stdout: "2 rows\nitem: 0 missing\nprice: 1 missing\n"}
