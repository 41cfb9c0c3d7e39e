// Command licences lists the modules that the binary is linked with, by licence.
// It prints docs/licences.md and, given a folder, copies the licences' texts into it.
package main

import (
	"fmt"
	"io/fs"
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
The chart library links a Go port of the work of the FreeType Project, which is offered under the FTL or the GPL. mynah takes it under the FTL.

| licence | modules |
|---|---|
`

// kinds are tried in order, and a file may hold several.
var kinds = []struct{ name, phrase string }{
	{name: "MPL-2.0", phrase: "Mozilla Public License"},
	{name: "LGPL-3.0", phrase: "GNU LESSER GENERAL PUBLIC LICENSE"},
	{name: "Apache-2.0", phrase: "Apache License|Apache-2.0|apache.org/licenses"},
	{name: "MIT", phrase: "Permission is hereby granted, free of charge, to any person obtaining a copy of this software|MIT License"},
	{name: "BSD", phrase: "Redistribution and use in source and binary forms"},
	{name: "ISC", phrase: "Permission to use, copy, modify, and(/or)? distribute this software"},
	{name: "FTL", phrase: "The FreeType License"},
	{name: "OFL-1.1", phrase: "SIL OPEN FONT LICENSE"},
	{name: "zlib", phrase: "This software is provided 'as-is'"},
	{name: "public domain", phrase: "public domain|CC0"},
}

var (
	licenceFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|unlicense|patents)`)
	// DuckDB's bindings have a module for each platform, and the page is the same for all.
	platformSuffix = regexp.MustCompile(`/lib/\w+-\w+$`)
)

func main() {
	copyInto := ""
	if len(os.Args) > 1 {
		copyInto = os.Args[1]
	}

	if err := printPage(copyInto); err != nil {
		log.Fatal(err)
	}
}

func printPage(copyInto string) error {
	dirs, err := linkedModules()
	if err != nil {
		return err
	}

	byLicence := map[string][]string{}
	for _, module := range slices.Sorted(maps.Keys(dirs)) {
		texts, err := licenceTexts(dirs[module])
		if err != nil {
			return err
		}

		licence, known := classify(slices.Collect(maps.Values(texts)))
		if !known {
			return fmt.Errorf("the licence of %s is not known here", module)
		}
		byLicence[licence] = append(byLicence[licence], platformSuffix.ReplaceAllString(module, "/lib"))

		if copyInto != "" {
			if err := copyTexts(texts, dirs[module], filepath.Join(copyInto, module)); err != nil {
				return err
			}
		}
	}

	fmt.Print(preface)
	for _, licence := range slices.Sorted(maps.Keys(byLicence)) {
		fmt.Printf("| %s | %s |\n", licence, strings.Join(byLicence[licence], ", "))
	}
	return nil
}

// linkedModules returns the folder of each module that the binary is linked with, by the module's path.
func linkedModules() (map[string]string, error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}"
	listed, err := exec.Command("go", "list", "-deps", "-f", format, "./harness/cmd/mynah").Output()
	if err != nil {
		return nil, err
	}

	dirs := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		if module, dir, found := strings.Cut(strings.TrimSpace(line), " "); found {
			dirs[module] = dir
		}
	}
	return dirs, nil
}

// licenceTexts returns the licence files at the top of a module, by name.
func licenceTexts(dir string) (map[string]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}

	texts := map[string]string{}
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() || !licenceFile.MatchString(name) || strings.HasSuffix(name, ".go") {
			continue
		}

		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		texts[name] = string(text)
	}
	return texts, nil
}

// copyTexts writes the texts into a folder, with the module's own folder of licences if it has one.
func copyTexts(texts map[string]string, module, into string) error {
	for name, text := range texts {
		if err := os.MkdirAll(into, 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(into, name), []byte(text), 0o644); err != nil {
			return err
		}
	}

	further := os.DirFS(filepath.Join(module, "licenses"))
	if _, err := fs.Stat(further, "."); err != nil {
		return nil
	}
	return os.CopyFS(filepath.Join(into, "licenses"), further)
}

// classify names the licences in a module's texts.
func classify(texts []string) (licence string, known bool) {
	words := strings.Fields(strings.Join(texts, " "))
	if len(words) == 0 {
		return "none stated", true
	}
	text := strings.Join(words, " ")

	var names []string
	for _, kind := range kinds {
		if regexp.MustCompile("(?i)" + kind.phrase).MatchString(text) {
			names = append(names, kind.name)
		}
	}
	if len(names) == 0 {
		return "", false
	}

	// The texts of these two name other licences, which do not apply.
	if names[0] == "LGPL-3.0" || names[0] == "MPL-2.0" {
		return names[0], true
	}
	return strings.Join(names, ", "), true
}
