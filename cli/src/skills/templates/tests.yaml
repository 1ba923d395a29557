cases:
  - name: counts words
    arguments: {text: one two three}
    output: {words: 3}
  - name: says when there is nothing to count
    arguments: {text: " "}
    error: the text is empty
  - name: needs a text
    arguments: {}
    error: INVALID_ARGUMENTS
