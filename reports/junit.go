package reports

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
)

type junitFile struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name       string          `xml:"name,attr"`
	Tests      int             `xml:"tests,attr"`
	Failures   int             `xml:"failures,attr"`
	Errors     int             `xml:"errors,attr"`
	Timestamp  string          `xml:"timestamp,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit renders each check as a test case: Fail is a failure, and Unclear an error.
func (r *Report) WriteJUnit(w io.Writer) error {
	suite := junitSuite{Name: Printable(r.heading()), Timestamp: r.Time.UTC().Format("2006-01-02T15:04:05")}
	suite.Properties = []junitProperty{{Name: "synthetic", Value: fmt.Sprint(r.Synthetic)}}
	for _, f := range r.Facts {
		suite.Properties = append(suite.Properties, junitProperty{Name: Printable(f.Name), Value: Printable(f.Value)})
	}

	checks := r.Checks
	// Readers take a suite with no bad case for a pass, even an empty one.
	if verdict := r.Verdict(); verdict != Pass && r.Count(verdict) == 0 {
		checks = append(slices.Clip(checks), Check{Name: "verdict", Status: verdict, Summary: "the report is no pass, and no check says why"})
	}
	for _, c := range checks {
		suite.add(c)
	}

	text, err := xml.MarshalIndent(junitFile{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

func (s *junitSuite) add(c Check) {
	summary := Printable(c.Summary)
	grounds := strings.Join(append([]string{summary}, c.DetailLines()...), "\n")
	test := junitCase{Name: Printable(c.Name), Class: s.Name}

	switch c.Status {
	case Pass:
		test.Output = grounds
	case Fail:
		test.Failure = &junitProblem{Message: summary, Text: grounds}
		s.Failures++
	default:
		test.Error = &junitProblem{Message: summary, Text: grounds}
		s.Errors++
	}

	s.Tests++
	s.Cases = append(s.Cases, test)
}
