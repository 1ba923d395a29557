steps:
  - id: fetch
    skill: fetch_page
    arguments: {url: {$from: input/url}}
  - id: convert
    skill: html_to_markdown
    arguments: {html: {$from: fetch/html}}
  - id: file
    skill: save_file
    arguments: {path: {$from: input/path}, text: {$from: convert/markdown}}
output:
  source: {$from: fetch/url}
  path: {$from: file/path}
  markdown: {$from: convert/markdown}
