description: Counts the words in a text.
when_to_use: The user asks how many words a text has.
examples:
  - how many words are in this paragraph
  - is my essay over 500 words

input_schema:
  type: object
  required: [text]
  properties:
    text: {type: string, description: The text to count.}
output_schema:
  type: object
  required: [words]
  properties:
    words: {type: integer}
assertions:
  - {name: plausible, expression: "0 < output.words <= input.text | length", severity: error}
fallback: {message: I can't count words right now.}

# What it touches, such as read:network or write:files. The sandbox allows no more than this.
side_effects: []
timeout: 10s
