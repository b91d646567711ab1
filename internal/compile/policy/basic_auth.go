package policy

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Basic authentication. Passwords are checked in lua/genkan/filters/auth/basic.lua.
var (
	authType = annotation.Enum("auth-type", annotation.Low, []string{"basic", "digest"},
		"Set to basic to require a password. digest is not supported, because Debian's NGINX has no module for it, and closes the Ingress.").Protects()
	authSecret     = annotation.Ref("auth-secret", "Secret", annotation.Medium, "The Secret with the users and password hashes for basic authentication.").Protects()
	authSecretType = annotation.Enum("auth-secret-type", annotation.Low, []string{"auth-file", "auth-map"},
		"The format of auth-secret: auth-file is an htpasswd file under the key auth, and auth-map has a key for each user.").Default("auth-file").Protects()
	authRealm = annotation.Template("auth-realm", annotation.Medium, "The realm that browsers show when basic authentication asks for a password.")
)

// The most work that one hash may ask for.
const (
	MaxBcryptCost  = 15
	MaxCryptRounds = 20000
)

func readBasicAuth(in *Reader) *model.BasicAuth {
	switch authType.Get(in.Reader) {
	case "":
		return nil
	case "digest":
		in.Close(authType.Name, diagnostic.Unsupported, "digest is not supported, as Debian's NGINX has no module for it; use basic over HTTPS, or auth-url.")
		return nil
	}
	if !authSecret.Has(in.Reader) {
		in.Close(authType.Name, diagnostic.BadValue, "needs auth-secret, the name of a Secret with the users.")
	}
	auth := &model.BasicAuth{Realm: authRealm.Get(in.Reader)}
	if realm, _ := auth.Realm.Constant(); realm == "off" {
		in.Differs(authRealm.Name, `"off" turns the password off in ingress-nginx. Genkan asks for it; remove auth-type to admit everyone.`)
	}
	layout := authSecretType.Get(in.Reader)
	if ref, set := authSecret.Lookup(in.Reader); set {
		if secret := in.data(authSecret.Name, store.KindSecret, ref); secret != nil {
			auth.Users = readUsers(in, secret, layout)
		}
	}
	return auth
}

// maxBadUsers is how many unusable hashes of one Secret are named.
const maxBadUsers = 5

// users is a Secret's, with what is wrong with those that are left out.
type users struct {
	hashes   model.Users
	problems []string
}

func readUsers(in *Reader, secret *store.Data, layout string) model.Users {
	var found *users
	if layout == "auth-map" {
		found = &compile.Cached(in.engine.Cache(secret), secret, parseUserMap).users
	} else if _, hasFile := secret.Values["auth"]; hasFile {
		found = compile.Cached(in.engine.Cache(secret), secret, parseUserFile)
	} else {
		in.Close(authSecret.Name, diagnostic.Missing, "%s has no key auth; add an htpasswd file under it, or set auth-secret-type to auth-map.", secret.Key)
		return model.Users{}
	}
	for _, problem := range found.problems[:min(len(found.problems), maxBadUsers)] {
		in.Warn(authSecret.Name, diagnostic.BadValue, "%s; make it anew with `htpasswd -B`. That user cannot sign in.", problem)
	}
	if more := len(found.problems) - maxBadUsers; more > 0 {
		in.Warn(authSecret.Name, diagnostic.BadValue, "%d more users of %s have such hashes, and cannot sign in.", more, secret.Key)
	}
	if len(found.hashes.Content) == 0 {
		in.Warn(authSecret.Name, diagnostic.BadValue, "%s holds no user, so nobody can sign in; write lines of USER:HASH.", secret.Key)
	}
	return found.hashes
}

func parseUserFile(secret *store.Data) *users {
	return parseUsers(secret.Key, strings.Split(secret.Values["auth"], "\n"))
}

// userMap is a type of its own, as one Secret may be read in both ways.
type userMap struct{ users }

func parseUserMap(secret *store.Data) *userMap {
	var lines []string
	for _, user := range slices.Sorted(maps.Keys(secret.Values)) {
		lines = append(lines, user+":"+secret.Values[user])
	}
	return &userMap{*parseUsers(secret.Key, lines)}
}

func parseUsers(secret store.Key, lines []string) *users {
	hashes := map[string]model.Confidential{}
	var problems []string
	for _, line := range lines {
		user, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		hash, _, _ := strings.Cut(rest, ":")
		if _, taken := hashes[user]; taken || hash == "" || strings.HasPrefix(user, "#") {
			continue
		}
		if problem := hashProblem(hash); problem != "" {
			problems = append(problems, fmt.Sprintf("the password hash of %s in %s %s", value.Quote(user), secret, problem))
			continue
		}
		hashes[user] = model.Confidential(hash)
	}
	return &users{model.Share(hashes), problems}
}

var (
	bcryptHash = regexp.MustCompile(`^\$2[abxy]\$(\d\d)\$[./A-Za-z0-9]{53}$`)
	roundsHash = regexp.MustCompile(`^\$[56]\$rounds=(\d+)\$[!-~]+$`)
	quickHash  = regexp.MustCompile(`^(?:\$(?:apr1|1|5|6|y\$j9T)\$[!-~]+|\{S?SHA\}[!-~]+|\{PLAIN\}[^\x00]+|[./A-Za-z0-9]{13})$`)
)

// hashProblem refuses what could tie a worker up.
func hashProblem(hash string) string {
	if m := bcryptHash.FindStringSubmatch(hash); m != nil {
		if cost, _ := strconv.Atoi(m[1]); cost > MaxBcryptCost {
			return fmt.Sprintf("has a cost above %d", MaxBcryptCost)
		}
		return ""
	}
	if strings.Contains(hash, "$rounds=") {
		if m := roundsHash.FindStringSubmatch(hash); m != nil {
			if rounds, err := strconv.Atoi(m[1]); err == nil && rounds <= MaxCryptRounds {
				return ""
			}
		}
		return fmt.Sprintf("has more than %d rounds", MaxCryptRounds)
	}
	if !quickHash.MatchString(hash) {
		return "is of an unknown kind"
	}
	return ""
}
