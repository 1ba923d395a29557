"""Fails unless the document at the URL is valid OpenAPI."""

import json
import sys
from urllib.request import ProxyHandler, build_opener

from openapi_spec_validator import validate

validate(json.load(build_opener(ProxyHandler({})).open(sys.argv[1])))
