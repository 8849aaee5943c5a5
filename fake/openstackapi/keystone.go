package openstackapi

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/nodescale/nodescale/internal/fakeapi"
)

const tokenLife = time.Hour

// RevokeTokens makes every client log in again. Tokens also expire after an hour.
func (a *API) RevokeTokens() {
	a.mu.Lock()
	defer a.mu.Unlock()
	clear(a.tokens)
}

func (a *API) validToken(token string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.tokens[token].After(a.backend.Cloud.Now())
}

func (a *API) login(w http.ResponseWriter, r *http.Request) {
	var req struct {
		Auth struct {
			Identity struct {
				Password   struct{ User struct{ Password string } }
				Credential struct{ Secret string } `json:"application_credential"`
			}
		}
	}
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&req)
	if who := req.Auth.Identity; err != nil || who.Password.User.Password != Password && who.Credential.Secret != Password {
		unauthorized().write(w)
		return
	}
	expires := a.backend.Cloud.Now().Add(tokenLife)
	a.mu.Lock()
	token := "fake-token-" + a.nextUUID()
	a.tokens[token] = expires
	a.mu.Unlock()

	var catalog []object
	project := a.backend.Cloud.Project()
	for _, service := range [][2]string{{"compute", "/compute/v2.1"}, {"network", "/network"}, {"image", "/image"}} {
		endpoint := object{"interface": "public", "region": "RegionOne", "region_id": "RegionOne", "url": baseURL(r) + service[1]}
		catalog = append(catalog, object{"type": service[0], "name": service[0], "endpoints": []object{endpoint}})
	}
	w.Header().Set("X-Subject-Token", token)
	fakeapi.Write(w, http.StatusCreated, object{"token": object{
		"expires_at": expires.UTC().Format(time.RFC3339), "catalog": catalog, "project": object{"id": project, "name": project},
	}})
}
