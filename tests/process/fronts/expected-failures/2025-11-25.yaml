server:
  # The router has no prompts or completions.
  - completion-complete
  - prompts-list
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-embedded-resource
  - prompts-get-with-image
  # These read fixed test:// resources, and the only resources are the files of skills.
  - resources-read-text
  - resources-read-binary
  - resources-templates-read
  # Files are not subscribed to one by one.
  - resources-subscribe
  - resources-unsubscribe
  # A skill can neither log to its caller nor sample its model.
  - logging-set-level
  - tools-call-with-logging
  - tools-call-sampling
  # These want a tool to show a form of its own. The only form is that for an approval.
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
