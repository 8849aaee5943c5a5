package config

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/nodescale/nodescale/internal/settings"
	"github.com/nodescale/nodescale/provider"
)

var update = flag.Bool("update", false, "write schema.json from the types") //nolint:gochecknoglobals // flags are set before tests run

type object = map[string]any

func schemaOf(t reflect.Type) object {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return object{"type": "string", "pattern": `^(\d+(\.\d+)?(d|h|m|s|ms) ?)+$`}
	case t == reflect.TypeFor[share](), t == reflect.TypeFor[budget]():
		return object{"type": []string{"string", "number"}, "pattern": `^\d+(\.\d+)? ?%?$`}
	case t == reflect.TypeFor[moment]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[yaml.Node]():
		return object{"type": "object"}
	case t == reflect.TypeFor[provider.Resources]():
		return object{"type": "object", "additionalProperties": object{"type": []string{"string", "number"}}}
	case t == reflect.TypeFor[[]string]():
		return object{"type": []string{"array", "string"}, "items": object{"type": "string"}}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.Slice:
		return object{"type": "array", "items": schemaOf(t.Elem())}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": schemaOf(t.Elem())}
	case reflect.Struct:
		properties, required, fields := object{}, []string{}, fieldsOf(t)
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			f := fields[key]
			property := schemaOf(f.Type)
			property["description"], properties[key] = f.Tag.Get("doc"), property
			if f.Tag.Get("rule") == "required" {
				required = append(required, key)
			} else if f.Tag.Get("rule") == "positive" && f.Type.Kind() == reflect.Int {
				property["minimum"] = 1
			}
		}
		return object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
	default:
		return object{"type": map[reflect.Kind]string{reflect.String: "string", reflect.Int: "integer", reflect.Float64: "number", reflect.Bool: "boolean"}[t.Kind()]}
	}
}

// A plugin is a provider or a source, with the types of its settings.
type plugin struct {
	name       string
	own, group reflect.Type
}

func providers() []plugin {
	machines, deployment := reflect.TypeFor[settings.Machines](), reflect.TypeFor[settings.DeploymentGroup]()
	return []plugin{
		{"hetzner", reflect.TypeFor[settings.Hetzner](), reflect.TypeFor[settings.HetznerGroup]()},
		{"openstack", reflect.TypeFor[settings.OpenStack](), reflect.TypeFor[settings.OpenStackGroup]()},
		{"ec2", reflect.TypeFor[settings.EC2](), reflect.TypeFor[settings.EC2Group]()},
		{"gce", reflect.TypeFor[settings.GCE](), reflect.TypeFor[settings.GCEGroup]()},
		{"gke", reflect.TypeFor[settings.GKE](), reflect.TypeFor[settings.GKEGroup]()},
		{"gardener", machines, deployment},
		{"clusterapi", machines, deployment},
		{"rancher", machines, reflect.TypeFor[settings.RancherGroup]()},
	}
}

func sources() []plugin {
	return []plugin{{name: "http", own: reflect.TypeFor[settings.HTTP]()}, {name: "kubernetes", own: reflect.TypeFor[settings.Kubernetes]()}}
}

func with(key string, schema object) object { return object{"properties": object{key: schema}} }

// settingsSchema says which settings go with which name. It leaves those of a program's own providers open.
func settingsSchema() (definitions object, rules []object) {
	definitions = object{}
	refer := func(t reflect.Type) object {
		definitions[t.Name()] = schemaOf(t)
		return with("settings", object{"$ref": "#/definitions/" + t.Name()})
	}
	named := func(key string, p plugin) object { return with(key, object{"const": p.name}) }
	eachCloud := func(schema object) object { return with("clouds", object{"additionalProperties": schema}) }
	eachPool := func(key string, schema object) object { return with("pools", object{"items": with(key, schema)}) }

	anyGroup := []object{{}}
	for _, p := range providers() {
		anyGroup = append(anyGroup, refer(p.group))
		rules = append(rules, eachCloud(object{"if": named("provider", p), "then": refer(p.own)}),
			// A schema cannot look up a group's cloud, so it knows the provider only if all clouds have the same.
			object{"if": eachCloud(named("provider", p)), "then": eachPool("groups", object{"items": refer(p.group)})})
	}
	for _, p := range sources() {
		rules = append(rules, eachPool("workload", object{"if": named("source", p), "then": refer(p.own)}))
	}
	return definitions, append(rules, eachPool("groups", object{"items": object{"anyOf": anyGroup}})) // for editors to complete from
}

func TestTheSchemaHasEachPackageBeneathThisOne(t *testing.T) {
	packages, err := filepath.Glob("*/example_test.go")
	require.NoError(t, err)
	assert.Len(t, packages, len(providers())+len(sources()))
}

func TestTheSchemaIsThatOfTheTypes(t *testing.T) {
	schema := schemaOf(reflect.TypeFor[file]())
	schema["$schema"], schema["title"] = "http://json-schema.org/draft-07/schema#", "nodescale policy"
	schema["definitions"], schema["allOf"] = settingsSchema()
	want, err := json.MarshalIndent(schema, "", "  ")
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile("schema.json", append(want, '\n'), 0o600))
	}
	shipped, err := os.ReadFile("schema.json")
	require.NoError(t, err)
	assert.JSONEq(t, string(want), string(shipped), "run go test ./scaler/config -update")
	assert.NotContains(t, string(want), `: ""`, "every key has a type and a description")
}

func TestTheSamplesHaveEveryKey(t *testing.T) {
	unset := map[string]bool{}
	var walk func(v reflect.Value)
	walk = func(v reflect.Value) {
		switch v = reflect.Indirect(v); v.Kind() {
		case reflect.Slice, reflect.Map:
			for _, item := range v.Seq2() {
				walk(item)
			}
		case reflect.Struct:
			for f, value := range v.Fields() {
				if name := v.Type().Name() + "." + f.Name; f.Tag.Get("doc") != "" {
					stillUnset, seen := unset[name]
					unset[name] = value.IsZero() && (stillUnset || !seen)
					walk(value)
				}
			}
		default:
		}
	}
	for _, path := range []string{"testdata/version-1.yaml", "testdata/version-1-later-keys.yaml"} {
		p, err := Load(path)
		require.NoError(t, err)
		walk(reflect.ValueOf(p.file))
	}
	assert.Greater(t, len(unset), 60)
	maps.DeleteFunc(unset, func(_ string, unset bool) bool { return !unset })
	assert.Empty(t, unset)
}
