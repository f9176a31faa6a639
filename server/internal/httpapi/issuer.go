package httpapi

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/coffer/coffer/structs"
)

func (x *exchange) listIssuers() error { return list(x, x.service.ListIssuers) }

func (x *exchange) readIssuer() error {
	return x.answer(x.service.ReadIssuer(x.ctx, x.call, x.r.PathValue("name"), x.query))
}

func (x *exchange) issuerStatus() error {
	return x.answer(x.service.IssuerStatus(x.ctx, x.call, x.r.PathValue("name"), x.query))
}

func (x *exchange) putIssuer() error {
	var body strictIssuer
	if err := x.decodeNamed(&body, "name", &body.Name); err != nil {
		return err
	}
	return x.done(x.service.PutIssuer(x.ctx, x.call, structs.Issuer(body)))
}

func (x *exchange) deleteIssuer() error {
	return x.done(x.service.DeleteIssuer(x.ctx, x.call, x.r.PathValue("name")))
}

// strictIssuer refuses unknown fields: a misspelt BoundClaims must not be
// accepted and then bind nothing.
type strictIssuer structs.Issuer

func (i *strictIssuer) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode((*structs.Issuer)(i))
	if err == nil {
		return nil
	}
	if field, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return invalid("an issuer has no field %.128s", field)
	}
	return err
}
