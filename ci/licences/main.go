// Command licences lists the modules that the binary is linked with, by licence.
// It prints docs/licences.md and, given a folder, copies the licences' texts into it.
package main

import (
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const preface = `# Third-party licences

The binary is statically linked with these modules. ` + "`make licences`" + ` writes this page, and an archive from ` + "`make dist`" + ` has every text in ` + "`licences/`" + `.

go-ethereum's libraries are under the LGPL-3.0; none of its GPL commands is linked. Whoever passes on a binary must let its users relink it
with a changed go-ethereum, which this source and a ` + "`go mod edit -replace`" + ` allow. The DuckDB bindings hold DuckDB itself, which is under the MIT licence.

| licence | modules |
|---|---|
`

// kinds are tried in order, and a file may hold several.
var kinds = []struct{ name, phrase string }{
	{"MPL-2.0", "Mozilla Public License"},
	{"LGPL-3.0", "GNU LESSER GENERAL PUBLIC LICENSE"},
	{"Apache-2.0", "Apache License|Apache-2.0|apache.org/licenses"},
	{"MIT", "Permission is hereby granted, free of charge, to any person obtaining a copy of this software|MIT License"},
	{"BSD", "Redistribution and use in source and binary forms"},
	{"ISC", "Permission to use, copy, modify, and(/or)? distribute this software"},
	{"OFL-1.1", "SIL OPEN FONT LICENSE"},
	{"zlib", "This software is provided 'as-is'"},
	{"public domain", "public domain|CC0"},
}

var licenceFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|unlicense|patents)`)

func main() {
	listed, err := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", "./harness/cmd/mynah").Output()
	if err != nil {
		log.Fatal(err)
	}
	modules := map[string][]string{}
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(listed)))) {
		if module, dir, ok := strings.Cut(strings.TrimSpace(line), " "); ok {
			licence, err := read(module, dir)
			if err != nil {
				log.Fatal(err)
			}
			// The bindings have a module for each platform.
			modules[licence] = append(modules[licence], regexp.MustCompile(`/lib/\w+-\w+$`).ReplaceAllString(module, "/lib"))
		}
	}
	fmt.Print(preface)
	for _, licence := range slices.Sorted(maps.Keys(modules)) {
		fmt.Printf("| %s | %s |\n", licence, strings.Join(modules[licence], ", "))
	}
}

func read(module, dir string) (licence string, err error) {
	entries, err := os.ReadDir(dir)
	var texts string
	for _, entry := range entries {
		if entry.IsDir() || !licenceFile.MatchString(entry.Name()) || strings.HasSuffix(entry.Name(), ".go") || err != nil {
			continue
		}
		var text []byte
		if text, err = os.ReadFile(filepath.Join(dir, entry.Name())); err == nil && len(os.Args) > 1 {
			if err = os.MkdirAll(filepath.Join(os.Args[1], module), 0o755); err == nil {
				err = os.WriteFile(filepath.Join(os.Args[1], module, entry.Name()), text, 0o644)
			}
		}
		texts += " " + strings.Join(strings.Fields(string(text)), " ")
	}
	var names []string
	for _, kind := range kinds {
		if regexp.MustCompile("(?i)" + kind.phrase).MatchString(texts) {
			names = append(names, kind.name)
		}
	}
	switch {
	case err != nil || len(names) == 0 && texts != "":
		return "", errors.Join(err, fmt.Errorf("the licence of %s is not known here", module))
	case len(names) == 0:
		return "none stated", nil
	case names[0] == "LGPL-3.0" || names[0] == "MPL-2.0": // their texts name other licences
		return names[0], nil
	}
	return strings.Join(names, ", "), nil
}
