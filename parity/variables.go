package parity

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

// variables are NAME=value pairs that a comparison adds to the process's environment.
type variables []string

var variableUse = regexp.MustCompile(`\$(\w+|\{\w+\})`)

// own looks a name up among the added variables alone.
func (v variables) own(name string) (string, bool) {
	for _, pair := range slices.Backward(v) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value, true
		}
	}
	return "", false
}

// all looks a name up among the added variables, and then in the environment.
func (v variables) all(name string) (string, bool) {
	if value, found := v.own(name); found {
		return value, true
	}
	return os.LookupEnv(name)
}

// expand replaces $NAME and ${NAME}. A name that is not set stays as it is written,
// since a dollar sign may well be part of a password, a path or a statement.
func expand(text string, lookup func(string) (string, bool)) string {
	return variableUse.ReplaceAllStringFunc(text, func(use string) string {
		if value, found := lookup(strings.Trim(use, "${}")); found {
			return value
		}
		return use
	})
}

// expandURL expands as a shell does: a name that is not set becomes nothing.
func (v variables) expandURL(url string) string {
	return os.Expand(url, func(name string) string {
		value, _ := v.all(name)
		return value
	})
}

// expandCommand expands the added variables in a command. An argument with a space
// is left alone: it is likely a script, in which a value would be read as code.
func (v variables) expandCommand(command []string) []string {
	expanded := slices.Clone(command)
	for i, argument := range expanded {
		if !strings.ContainsAny(argument, " \t\n") {
			expanded[i] = expand(argument, v.own)
		}
	}
	return expanded
}
