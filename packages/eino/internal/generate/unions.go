package main

import (
	"maps"
	"slices"
	"strings"
)

type node = map[string]any

// withoutUnions rewrites definitions so that each has one Go type.
func withoutUnions(definitions node) node {
	simple := node{}
	for name, definition := range definitions {
		simple[name], _ = simplify(definition)
	}
	// A named type would lose the methods of json.RawMessage, so such definitions are inlined.
	raw := map[string]bool{}
	for name, definition := range simple {
		if definition.(node)["goJSONSchema"] != nil {
			raw[name] = true
			delete(simple, name)
		}
	}
	inlineRaw(simple, raw)
	return simple
}

func inlineRaw(value any, raw map[string]bool) {
	schema, _ := value.(node)
	if reference, ok := schema["$ref"].(string); ok && raw[strings.TrimPrefix(reference, "#/definitions/")] {
		delete(schema, "$ref")
		delete(schema, "default")
		maps.Copy(schema, anyJSON())
	}
	for _, inner := range schema {
		inlineRaw(inner, raw)
	}
}

// anyJSON stays as text, which keeps the order of keys and every digit of a number.
func anyJSON() node {
	return node{"goJSONSchema": node{"type": "json.RawMessage", "imports": []any{"encoding/json"}, "nillable": true}}
}

func simplify(value any) (simple node, isNullable bool) {
	schema, _ := value.(node)
	types := list(schema["type"])
	isNullable = slices.Contains(types, any("null"))
	types = slices.DeleteFunc(types, func(name any) bool { return name == "null" })

	switch variants := slices.Concat(list(schema["oneOf"]), list(schema["anyOf"])); {
	case len(variants) > 0:
		simple, isNullable = union(variants)
	case len(list(schema["allOf"])) == 1:
		simple, isNullable = simplify(list(schema["allOf"])[0])
	case schema["$ref"] != nil:
		simple = node{"$ref": schema["$ref"]}
	case len(types) != 1:
		simple = anyJSON()
	case types[0] == "object":
		simple = object(schema)
	case types[0] == "array":
		items, _ := simplify(schema["items"])
		simple = node{"type": "array", "items": items}
	default:
		simple = node{"type": types[0]}
		if values := append(list(schema["enum"]), list(schema["const"])...); len(values) > 0 {
			simple["enum"] = values
		}
	}
	if description, ok := schema["description"]; ok {
		simple["description"] = description
	}
	// A field with a default needs no pointer.
	if fallback := schema["default"]; fallback != nil && simple["goJSONSchema"] == nil {
		simple["default"] = fallback
	}
	return simple, isNullable
}

func object(schema node) node {
	fields, ok := schema["properties"].(node)
	if !ok {
		values, _ := simplify(schema["additionalProperties"])
		if values["goJSONSchema"] != nil {
			return values
		}
		return node{"type": "object", "additionalProperties": values}
	}
	properties, required := node{}, []any{}
	for name, field := range fields {
		simple, isNullable := simplify(field)
		properties[name] = simple
		if !isNullable && slices.Contains(list(schema["required"]), any(name)) {
			required = append(required, name)
		}
	}
	return node{"type": "object", "properties": properties, "required": required}
}

func union(variants []any) (joined node, isNullable bool) {
	var choices []node
	for _, variant := range variants {
		if schema, _ := variant.(node); schema["type"] == "null" {
			isNullable = true
			continue
		}
		simple, _ := simplify(variant)
		delete(simple, "description")
		choices = append(choices, simple)
	}
	joined = choices[0]
	for _, choice := range choices[1:] {
		joined = join(joined, choice)
	}
	return joined, isNullable
}

// join gives a schema that holds the values of both.
func join(left, right node) node {
	leftFields, isLeftObject := left["properties"].(node)
	rightFields, isRightObject := right["properties"].(node)
	switch {
	case left["type"] == "string" && right["type"] == "string":
		if values := append(list(left["enum"]), list(right["enum"])...); len(values) > 0 {
			return node{"type": "string", "enum": values}
		}
		return left
	case isLeftObject && isRightObject:
		for name, field := range rightFields {
			if known, ok := leftFields[name].(node); ok {
				field = join(known, field.(node))
			}
			leftFields[name] = field
		}
		left["required"] = slices.DeleteFunc(list(left["required"]), func(name any) bool {
			return !slices.Contains(list(right["required"]), name)
		})
		return left
	default:
		return anyJSON()
	}
}

func list(value any) []any {
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		return slices.Clone(value)
	default:
		return []any{value}
	}
}
