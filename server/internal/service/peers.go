package service

import "github.com/coffer/coffer/structs"

// LeaderAddress returns the peer address of the leader, as far as this server
// knows. As in Nomad it needs no token.
func (s *Service) LeaderAddress() (string, error) {
	leader, ok := s.store.Node.Leader()
	if !ok {
		return "", structs.Errorf(structs.ErrUnavailable, "this server knows of no leader")
	}
	return leader.Address, nil
}

// VoterAddresses returns the peer addresses of the voters. As in Nomad it needs
// no token.
func (s *Service) VoterAddresses() []string {
	addresses := []string{}
	for _, member := range s.store.Node.Members() {
		if member.Voter {
			addresses = append(addresses, member.Address)
		}
	}
	return addresses
}
