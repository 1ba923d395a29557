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
  # This lists prompts although the router declares none.
  - caching:sep-2549-prompts-list-caching-hints
  # No tool needs a capability of the client.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  # This wants a tool that changes the list. The tests of the official clients start and stop a worker instead.
  - server-stateless:sep-2575-server-sends-tools-list-changed-on-subscription
  # These want a tool to ask for input of its own: a named form, sampling or roots. The only form is that for an approval.
  - input-required-result-basic-elicitation
  - input-required-result-basic-sampling
  - input-required-result-basic-list-roots
  - input-required-result-request-state
  - input-required-result-multiple-input-requests
  - input-required-result-multi-round
  - input-required-result-missing-input-response
  - input-required-result-non-tool-request
  - input-required-result-result-type
  - input-required-result-tampered-state
  - input-required-result-capability-check
  - input-required-result-ignore-extra-params
