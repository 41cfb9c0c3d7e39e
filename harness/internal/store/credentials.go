package store

import (
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	// roleDialTimeout is short, because off AWS nothing answers at the metadata address.
	roleDialTimeout = 2 * time.Second
	roleTimeout     = 15 * time.Second
	// roleRetry is how long a process that has found no role goes without looking again.
	roleRetry = time.Minute
)

// credentialChain looks where AWS's own tools do: in the environment, in the
// shared credentials file, and then for a role. With none, requests are anonymous.
func credentialChain() *credentials.Credentials {
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	if role := findRole(); role != nil {
		providers = append(providers, role)
	}
	return credentials.NewChainCredentials(providers)
}

// findRole returns the role of the pod, of the container or of the instance. It
// returns nil if that would be the instance's, and its metadata is switched off.
func findRole() *role {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: roleDialTimeout}).DialContext}
	iam := &credentials.IAM{Client: &http.Client{Transport: transport, Timeout: roleTimeout}}

	// The library chooses among these too, but does not know the variables that move or switch off its endpoints.
	switch {
	case os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		iam.Endpoint = os.Getenv("AWS_ENDPOINT_URL_STS")
	case os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "", os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "":
		transport.Proxy = nil
	case strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true"):
		return nil
	default:
		transport.Proxy = nil
		iam.Endpoint = strings.TrimSuffix(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")
	}
	return &role{IAM: iam}
}

// role remembers that there is none. The chain asks again before every anonymous
// request, so reading a public store would otherwise wait for a timeout each time.
// The chain's lock guards it.
type role struct {
	*credentials.IAM
	// found says that there has been a role, so that a failure is only a passing one.
	found    bool
	failedAt time.Time
}

func (r *role) RetrieveWithCredContext(context *credentials.CredContext) (credentials.Value, error) {
	if !r.found && time.Since(r.failedAt) < roleRetry {
		return credentials.Value{}, nil
	}

	value, err := r.IAM.RetrieveWithCredContext(context)
	if err != nil {
		r.failedAt = time.Now()
		return value, err
	}
	r.found = true
	return value, nil
}
