"""openapi.py DESCRIPTION ROUTES EXCHANGES: checks an OpenAPI description against a service.

ROUTES has a method and a path on each line, from the service's table. EXCHANGES has a line of JSON
for each request that it has answered.
"""
import json
import re
import sys
from pathlib import Path

from jsonschema import Draft202012Validator

description = json.loads(Path(sys.argv[1]).read_text())
components = description["components"]
operations = {
    (method.upper(), path): operation
    for path, methods in description["paths"].items()
    for method, operation in methods.items()
}
for schema in components["schemas"].values():
    Draft202012Validator.check_schema(schema)

described = {f"{method} {path.split('{')[0]}" for method, path in operations}
offered = set(Path(sys.argv[2]).read_text().splitlines())
assert described == offered, f"openapi.json and the service differ in {described ^ offered}"

for line in Path(sys.argv[3]).read_text().splitlines():
    exchange = json.loads(line)
    status, media_type = exchange["head"].split()
    (operation,) = (
        operation
        for (method, path), operation in operations.items()
        if method == exchange["method"]
        and re.fullmatch(re.sub(r"{\w+}", "[^/]+", path), exchange["path"].split("?")[0])
    )
    response = operation["responses"].get(status, components["responses"]["Refusal"])
    schema = response["content"][media_type].get("schema", {})
    Draft202012Validator({**schema, "components": components}).validate(exchange["body"])
