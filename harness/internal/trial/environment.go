package trial

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// environment is the variables that a trial adds for the program and its other commands.
type environment map[string]string

var variable = regexp.MustCompile(`\$\w+|\$\{\w+\}`)

// addTable adds the env table of trial.toml, whose values may also name the variables of this process.
func (e environment) addTable(table map[string]string) {
	all := environment{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		all[name] = value
	}
	maps.Copy(all, e)

	for name, value := range table {
		e[name] = all.expand(value)
	}
}

// expand leaves unknown names as they are written, since they may be a shell script's or SQL's.
func (e environment) expand(text string) string {
	return variable.ReplaceAllStringFunc(text, func(written string) string {
		if value, known := e[strings.Trim(written, "${}")]; known {
			return value
		}
		return written
	})
}

func (e environment) expandAll(texts []string) []string {
	var expanded []string
	for _, text := range texts {
		expanded = append(expanded, e.expand(text))
	}
	return expanded
}

func (e environment) list() []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(e)) {
		list = append(list, name+"="+e[name])
	}
	return list
}
