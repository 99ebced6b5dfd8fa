package planner

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

// ExpandPatterns replaces each hclspec.Pattern among a request's Targets and Rebuild with the addresses that it
// selects. A plain address that selects nothing stays, for Make to judge.
func ExpandPatterns(config *hclspec.Config, st *state.State, request Request) (Request, hcl.Diagnostics) {
	if len(request.Targets)+len(request.Rebuild) == 0 {
		return request, nil
	}
	graph, _ := NewGraph(config) // Make reports its errors.
	declared := distinct(graph.addresses())
	known := distinct(slices.Concat(declared, managed(st), MartAddresses(config, st)))
	targets, inTargets := expandPatterns(config, "-target", request.Targets, known)
	rebuild, inRebuild := expandPatterns(config, "-rebuild", request.Rebuild, declared)
	request.Targets = targets
	request.Rebuild = rebuild
	return request, append(inTargets, inRebuild...)
}

func expandPatterns(
	config *hclspec.Config, flag string, patterns, candidates []hclspec.Address,
) (addresses []hclspec.Address, diags hcl.Diagnostics) {
	for _, written := range patterns {
		pattern := hclspec.Pattern(written.String())
		if pattern.IsPlain() && slices.Contains(candidates, written) {
			addresses = append(addresses, written)
			continue
		}
		matched := config.Match(pattern, candidates)
		switch {
		case matched != nil:
			addresses = append(addresses, matched...)
		case pattern.IsPlain():
			addresses = append(addresses, written)
		default:
			choices := texts(candidates)
			for _, group := range config.Groups() {
				choices = append(choices, string(group))
			}
			diags = append(diags, diag.Errorf(hcl.Range{}, "Unknown "+flag,
				"No table of the project matches %s.%s", pattern, diag.Suggest(string(pattern), choices)))
		}
	}
	return addresses, diags
}
