name: word_count
description: Counts the words of a text, and finds the ones it uses most.
examples: [how many words is this, which words do I repeat most]
input_schema:
  type: object
  required: [text]
  properties:
    text: {type: string}
    top: {type: integer, minimum: 0, default: 3, description: How many of the commonest words to list.}
output_schema:
  type: object
  required: [words, commonest]
  properties:
    words: {type: integer}
    commonest: {type: array, items: {type: string}}
side_effects: []
cache: {class: pure}
run: skill.py:main
