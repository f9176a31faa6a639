// Package jwtpeek lets the bearer of a JWT read it. Nothing is verified, so no
// access decision may rest on the result.
package jwtpeek

import "github.com/golang-jwt/jwt/v5"

// Claims returns what token says of itself, and whether it is a JWT at all.
func Claims(token string) (claims jwt.RegisteredClaims, ok bool) {
	if _, _, err := jwt.NewParser().ParseUnverified(token, &claims); err != nil {
		return jwt.RegisteredClaims{}, false
	}
	return claims, true
}
