package main

import "testing"

func TestLicencesAreNamedOrRefused(t *testing.T) {
	t.Parallel()
	for want, texts := range map[string][]string{
		"none stated":     nil,
		"Apache-2.0, MIT": {"The MIT\n  License", "Apache License"},
		"LGPL-3.0":        {"GNU LESSER GENERAL PUBLIC LICENSE, or else the MIT License"},
		"":                {"GNU GENERAL PUBLIC LICENSE"},
	} {
		if got, known := classify(texts); got != want || known != (want != "") {
			t.Errorf("%q: got %q, known %t", texts, got, known)
		}
	}
}
