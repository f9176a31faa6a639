package httpapi

import "net/http"

func (x *exchange) leaderAddress() error {
	address, err := x.service.LeaderAddress()
	if err != nil {
		return err
	}
	return x.sendJSON(http.StatusOK, address)
}

func (x *exchange) voterAddresses() error {
	return x.sendJSON(http.StatusOK, x.service.VoterAddresses())
}
