cases:
  - arguments: {text: "The cat and the hat", top: 1}
    output: {words: 5, commonest: [the]}
  - arguments: {text: ""}
    output: {words: 0, commonest: []}
