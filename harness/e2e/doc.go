// Package e2e tests mynah whole: from a node's answers to the bytes of segments.
package e2e
