// Generate writes Go types for the definitions of a JSON Schema: generate SCHEMA OUTPUT
//
// go-jsonschema does the writing. It leaves unions untyped, so they are first made into what Go has.
package main

import (
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

const generator = "github.com/atombender/go-jsonschema@v0.24.1"

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: generate SCHEMA OUTPUT")
	}
	if err := generate(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func generate(source, output string) error {
	text, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	var root struct {
		Definitions map[string]any `json:"definitions"`
	}
	if err := json.Unmarshal(text, &root); err != nil {
		return err
	}
	if text, err = json.Marshal(node{"title": "Root", "definitions": withoutUnions(root.Definitions)}); err != nil {
		return err
	}

	folder, err := os.MkdirTemp("", "schema")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	simplified := filepath.Join(folder, "rpc.json")
	if err := os.WriteFile(simplified, text, 0o600); err != nil {
		return err
	}
	command := exec.Command("go", "run", generator, "--only-models", "--tags=json", "--package=protocol",
		"--disable-omitempty", "--disable-custom-types-for-maps", "--capitalization=API,HTTP,ID,JSON,SSE,URL",
		"--output", output, simplified)
	command.Stderr = os.Stderr
	return command.Run()
}
