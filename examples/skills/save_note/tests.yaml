cases:
  - name: keeps the earlier notes
    files: {notes.md: "- water the plants\n"}
    arguments: {text: buy milk}
    output: {file: notes.md, lines: 2}
  - name: names a missing folder
    arguments: {text: buy milk, file: lists/shopping.md}
    error: there is no folder lists
  - name: stays in the workspace
    arguments: {text: buy milk, file: ../notes.md}
    error: SANDBOX_DENIED
