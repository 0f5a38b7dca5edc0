package main

import (
	"errors"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/pifleet/pifleet/schemas"
)

// approvalFlag is the digest of the project's workflow that the user approves, or asItStands.
type approvalFlag string

const asItStands = "current"

var looksLikeDigest = regexp.MustCompile(`^[0-9a-fA-F]{64}$`).MatchString

func (f *approvalFlag) add(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(f), "approve-workflow", "", "let a project's workflow run, as it stands or only with this `SHA-256`")
	cmd.Flags().Lookup("approve-workflow").NoOptDefVal = asItStands
}

// give makes a request with the approval in its field.
func (f approvalFlag) give(field *string, request func() error) error {
	if f != asItStands {
		*field = string(f)
	}
	err := request()
	refusal, refused := errors.AsType[*schemas.Error](err)
	switch {
	case !refused || refusal.Approval == "":
	case f == asItStands:
		*field = refusal.Approval
		return approvalFlag(*field).give(field, request)
	case f == "":
		refusal.Message = "this project's workflow needs your approval; read its code, then pass --approve-workflow\n" + refusal.Message
	default:
		refusal.Message = "this project's workflow is not the one that you approved; read its code, then approve it again\n" + refusal.Message
	}
	return err
}
