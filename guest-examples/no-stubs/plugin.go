// Sends back a write that has "the rest is unchanged" in place of the code.
package main

import (
	"strings"

	"no-stubs/tenter"
)

func main() {}

func init() {
	tenter.OnToolCall = func(_ tenter.Scope, call tenter.Call) tenter.Outcome {
		config := struct{ Phrases []string }{[]string{"... existing code", "rest of the file", "rest of the code"}}
		tenter.Config(&config)
		added, _ := call.Metadata["added_text"].(string)
		for _, phrase := range config.Phrases {
			if strings.Contains(strings.ToLower(added), phrase) {
				return tenter.Retry("write the code out, in place of: " + phrase)
			}
		}
		return tenter.Allow()
	}
}
