"""Builds, serialises, parses and indexes many small records, and parses some source code."""

import ast
import collections
import inspect
import json

index: dict[str, list[int]] = collections.defaultdict(list)
for batch in range(40):
    records = [
        {"id": number, "name": f"item {number * batch}", "tags": [str(number % 7), "new"]}
        for number in range(4000)
    ]
    for record in json.loads(json.dumps(records)):
        for word in record["name"].split():
            index[word].append(record["id"])
source = inspect.getsource(inspect)
print(len(index), sum(len(ast.dump(ast.parse(source))) for _ in range(3)))
