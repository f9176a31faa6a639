package httpapi

import "net/http"

func (x *exchange) clusterStatus() error { return x.answer(x.service.ClusterStatus(x.ctx, x.call)) }

func (x *exchange) removePeer() error {
	removed, err := x.service.RemovePeer(x.ctx, x.call, x.params.Get("peer"))
	if err != nil {
		return err
	}
	return x.sendJSON(http.StatusOK, removed)
}

func (x *exchange) transferLeadership() error {
	leader, err := x.service.TransferLeadership(x.ctx, x.call, x.params.Get("peer"))
	if err != nil {
		return err
	}
	return x.sendJSON(http.StatusOK, leader)
}
