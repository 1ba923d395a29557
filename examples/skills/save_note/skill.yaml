name: save_note
description: Adds a line to a file of notes in the workspace.
examples: [make a note to buy milk, write this down for later]
input_schema:
  type: object
  required: [text]
  properties:
    text: {type: string, minLength: 1}
    file: {type: string, format: path, pattern: '\.(md|txt)$', default: notes.md}
output_schema:
  type: object
  required: [file, lines]
  properties:
    file: {type: string}
    lines: {type: integer}
side_effects: [write:notes]
run: main.py
