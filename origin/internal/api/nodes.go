package api

import (
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"waypost/origin/internal/directory"
	"waypost/origin/internal/store"
	"waypost/shared/node"
)

var edgeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// NewEdge is an edge to enrol.
type NewEdge struct {
	Name string `json:"name" maxLength:"64" example:"fra-1" doc:"Letters, digits, dots, hyphens and underscores."`
}

// Edge is an edge that was just enrolled.
type Edge struct {
	Name  string `json:"name"`
	Token string `json:"token" doc:"For waypost edge --token. It is shown only this once."`
}

type edgeOutput struct {
	Body Edge
}

func (a *API) registerEdges(h huma.API) {
	registerWithBody[NewEdge](h, huma.Operation{
		OperationID: "create-edge", Method: http.MethodPost, Path: "/v1/edges", DefaultStatus: http.StatusCreated,
		Summary: "Enrol an edge", Description: "For operators only.", Tags: []string{"Fleet"},
	}, a.createEdge)
}

func (a *API) createEdge(ctx context.Context, _ *struct{}) (*edgeOutput, error) {
	if !callerOf(ctx).Operator {
		return nil, huma.Error403Forbidden("only an operator's key can enrol an edge")
	}
	body, err := readBody(ctx, maxBodyBytes)
	if err != nil {
		return nil, err
	}
	fields, refusal := parseObject(body, "name")
	if refusal != nil {
		return nil, a.problem(refusal)
	}
	edge := Edge{Token: directory.NewNodeToken()}
	if json.Unmarshal(fields["name"], &edge.Name) != nil || !edgeName.MatchString(edge.Name) {
		return nil, invalid("body.name", `must be 1 to 64 letters, digits, dots, hyphens and underscores `+
			`that start with a letter or digit, such as "fra-1"`)
	}
	if err := a.store.AddNode(ctx, store.Enrolment{Name: edge.Name, Kind: node.Edge, Token: edge.Token}); err != nil {
		return nil, a.problem(err)
	}
	return &edgeOutput{edge}, nil
}

func (a *API) welcome(w http.ResponseWriter, _ *http.Request, n store.Node) error {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(node.Welcome{ // fails only when the node has gone
		Installation: a.directory.Installation(), ID: n.ID, Name: n.Name, Bus: a.bus,
	})
	return nil
}

func (a *API) changesAfter(w http.ResponseWriter, r *http.Request, _ store.Node) error {
	q, err := node.ParseChangesQuery(r.URL.Query())
	if err != nil {
		return invalid("query", clip(err.Error(), 2*maxEchoBytes))
	}
	page, err := a.changes.After(r.Context(), q.After)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(page)))
	_, _ = w.Write(page) //nolint:gosec // binary, and typed as such
	return nil
}
