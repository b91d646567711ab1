package nginx

import (
	"fmt"
	"path/filepath"
	"strings"
)

// geoIP2Variables holds, by the end of a database's edition, each variable and its path in a record.
var geoIP2Variables = map[string]string{
	"Country": `country_code=country.iso_code country_name=country.names.en country_geoname_id=country.geoname_id
		continent_code=continent.code continent_name=continent.names.en continent_geoname_id=continent.geoname_id`,
	"City": `city=city.names.en city_geoname_id=city.geoname_id postal_code=postal.code
		city_country_code=country.iso_code city_country_name=country.names.en city_country_geoname_id=country.geoname_id
		city_continent_code=continent.code city_continent_name=continent.names.en
		latitude=location.latitude longitude=location.longitude time_zone=location.time_zone dma_code=location.metro_code
		region_code=subdivisions.0.iso_code region_name=subdivisions.0.names.en region_geoname_id=subdivisions.0.geoname_id
		subregion_code=subdivisions.1.iso_code subregion_name=subdivisions.1.names.en subregion_geoname_id=subdivisions.1.geoname_id`,
	"ASN":             `asn=autonomous_system_number org=autonomous_system_organization`,
	"ISP":             `isp=isp isp_org=organization asn=default=0.autonomous_system_number`,
	"Domain":          `domain=domain`,
	"Connection-Type": `connection_type=connection_type`,
	"Anonymous-IP": `is_anon=is_anonymous is_anonymous=default=0.is_anonymous is_anonymous_vpn=default=0.is_anonymous_vpn
		is_hosting_provider=default=0.is_hosting_provider is_public_proxy=default=0.is_public_proxy is_tor_exit_node=default=0.is_tor_exit_node`,
}

// GeoIP2Edition describes the database of an edition, such as GeoLite2-City, in a folder.
func GeoIP2Edition(dir, edition string) (GeoIP2Database, error) {
	_, kind, _ := strings.Cut(edition, "-")
	database := GeoIP2Database{File: filepath.Join(dir, edition+".mmdb")}
	for pair := range strings.FieldsSeq(geoIP2Variables[kind]) {
		name, path, _ := strings.Cut(pair, "=")
		database.Variables = append(database.Variables, fmt.Sprintf("$geoip2_%s source=$remote_addr %s", name, strings.ReplaceAll(path, ".", " ")))
	}
	if database.Variables == nil {
		return database, fmt.Errorf("--maxmind-edition-ids: %q is not an edition such as GeoLite2-City, GeoLite2-Country or GeoLite2-ASN", edition)
	}
	return database, nil
}
