package secretdir

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	year        = 365 * 24 * time.Hour
	renewWithin = 90 * 24 * time.Hour
	// metricsName is what k8s/production/scraping.yaml expects of every service.
	metricsName = "stepmesh-metrics"
)

// holder is who gets a certificate. One without hosts is only a client.
type holder struct {
	name  string
	hosts []string
}

func (d *Dir) holders() []holder {
	// Loopback is for `kubectl port-forward`, and for probes.
	named := func(services ...string) (hosts []string) {
		for _, service := range services {
			inNamespace := service + "." + d.options.KubeNamespace
			hosts = append(hosts, service, inNamespace, inNamespace+".svc", inNamespace+".svc.cluster.local")
		}
		return append(hosts, "localhost", "127.0.0.1")
	}
	// Coordinators know each other by the first name.
	services := named("coordinator", "checkpointsvc", "nodeworker")
	return []holder{
		{"services", slices.Concat(services, []string{metricsName}, d.options.Hosts)},
		{"toolsvc", []string{metricsName}},
		{"nats", named("nats", "*.nats-peers")},
		{"redis", named("redis")},
		{"client", nil},
	}
}

var hostName = regexp.MustCompile(`^(\*\.)?(` + label + `\.)*` + label + `$`)

// normalHosts takes names only: with an address in its certificate, a coordinator would expect
// each of the others to have its pod's address in theirs.
func normalHosts(hosts []string) (normal []string, err error) {
	for _, host := range hosts {
		name := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(host)), ".")
		if !hostName.MatchString(name) || net.ParseIP(name) != nil {
			return nil, fmt.Errorf("the host %q must be a DNS name in ASCII, without a scheme or a port", host)
		}
		normal = append(normal, name)
	}
	return normal, nil
}

func (d *Dir) completeCertificates() error {
	authority, err := d.completeAuthority()
	if err != nil {
		return err
	}
	for _, holder := range d.holders() {
		template := &x509.Certificate{
			NotAfter:    time.Now().Add(year),
			KeyUsage:    x509.KeyUsageDigitalSignature,
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		}
		hosts := holder.hosts
		// A pair that is missing or broken is simply made again.
		if old, err := d.loadPair(holder.name); err == nil {
			has := hostsOf(old.Leaf)
			covers := !slices.ContainsFunc(hosts, func(host string) bool { return !slices.Contains(has, host) })
			lasts := time.Until(old.Leaf.NotAfter) > renewWithin
			if covers && lasts && old.Leaf.CheckSignatureFrom(authority.Leaf) == nil {
				continue
			}
			hosts = slices.Concat(hosts, has)
		}
		for i, host := range hosts {
			if slices.Index(hosts, host) < i {
				continue
			}
			if ip := net.ParseIP(host); ip != nil {
				template.IPAddresses = append(template.IPAddresses, ip)
			} else {
				template.DNSNames = append(template.DNSNames, host)
			}
		}
		if len(hosts) > 0 {
			template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
		}
		if err := d.issue(holder.name, template, &authority); err != nil {
			return err
		}
	}
	return nil
}

func hostsOf(certificate *x509.Certificate) []string {
	hosts := slices.Clone(certificate.DNSNames)
	for _, ip := range certificate.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	return hosts
}

var errNoPair = errors.New("there is no certificate and no key")

func (d *Dir) loadPair(name string) (tls.Certificate, error) {
	hasCertificate, certificateErr := d.load(name + ".crt")
	hasKey, keyErr := d.load(name + ".key")
	if !hasCertificate && !hasKey {
		return tls.Certificate{}, errNoPair
	}
	pair, err := tls.X509KeyPair([]byte(d.contents[name+".crt"]), []byte(d.contents[name+".key"]))
	return pair, errors.Join(certificateErr, keyErr, err)
}

// completeAuthority never replaces one, since everything that runs trusts it.
func (d *Dir) completeAuthority() (tls.Certificate, error) {
	authority, err := d.loadPair("ca")
	if errors.Is(err, errNoPair) {
		err := d.issue("ca", &x509.Certificate{
			NotAfter:              time.Now().Add(10 * year),
			IsCA:                  true,
			BasicConstraintsValid: true,
			MaxPathLenZero:        true,
			KeyUsage:              x509.KeyUsageCertSign,
		}, nil)
		if err != nil {
			return authority, err
		}
		return d.loadPair("ca")
	}
	if err == nil && !authority.Leaf.IsCA {
		err = errors.New("it is not an authority's certificate")
	} else if err == nil && time.Now().After(authority.Leaf.NotAfter) {
		err = errors.New("it has expired")
	}
	if err != nil {
		return authority, fmt.Errorf("%s with ca.key: %w; restore both, or delete both to replace every certificate",
			d.file("ca.crt"), err)
	}
	return authority, nil
}

// issue signs a certificate for a new key. Without an authority, it signs itself.
func (d *Dir) issue(name string, template *x509.Certificate, authority *tls.Certificate) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template.Subject = pkix.Name{CommonName: "stepmesh " + name}
	// An hour back, for clocks that lag.
	template.NotBefore = time.Now().Add(-time.Hour)
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(),
		authority.PrivateKey)
	if err != nil {
		return err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	keyErr := d.save(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	certErr := d.save(name+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	return errors.Join(keyErr, certErr)
}
