# Makes, groups and re-encodes many small objects.
[range(70000) | {id: ., group: "group \(. % 300)", tags: [., . * 2 | tostring]}]
| group_by(.group)
| map({group: .[0].group, tags: (map(.tags[]) | join(",") | length), copy: (tojson | fromjson)})
| length
