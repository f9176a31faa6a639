package structs

import "time"

// DeliveryState tells where a delivery stands.
type DeliveryState string

// The states of a delivery.
const (
	// DeliveryPending has a value on its way.
	DeliveryPending DeliveryState = "pending"
	// DeliveryDelivered holds the variable's current value.
	DeliveryDelivered DeliveryState = "delivered"
	// DeliveryDeleting is deletion debt: its absence is not yet confirmed.
	DeliveryDeleting DeliveryState = "deleting"
	// DeliveryFailed could not be given its value, and is being retried.
	DeliveryFailed DeliveryState = "failed"
)

// Delivery is an entry of the journal: one variable at one outside target.
type Delivery struct {
	ID          string
	Manifest    string
	Namespace   string
	Path        string
	Destination string
	Provider    string
	// Server and Target are the provider's names for the system and the key in it.
	Server string
	Target string
	// Login is set for a target whose password is an item of the variable.
	Login bool `json:",omitempty"`
	// Adopted is set for a target that was there before, and is never dropped.
	Adopted bool `json:",omitempty"`
	State   DeliveryState
	// Paused is set after a restore or recovery, until deliveries are resumed.
	Paused     bool `json:",omitempty"`
	Generation uint64
	// Error is why the latest attempt failed, if it did.
	Error string `json:",omitempty"`
	// RotationError is why the latest rotation was called off, if it was.
	RotationError string     `json:",omitempty"`
	NextRotation  *time.Time `json:",omitempty"`
}

// DeliveryQuery holds the options of a listing of deliveries.
type DeliveryQuery struct {
	Query
	// Manifest, if set, leaves out the deliveries of all others.
	Manifest string
}
