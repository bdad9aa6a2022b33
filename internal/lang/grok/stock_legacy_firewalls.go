package grok

func legacyFirewalls() []renaming {
	const (
		source      = " src_ip src_port "
		destination = " dst_ip dst_port "
		// These follow an interface.
		from     = " DATA:src_interface" + source
		to       = " DATA:dst_interface" + destination
		named    = "GREEDYDATA:interface_name"
		on       = " GREEDYDATA:interface"
		icmp     = " icmp_type icmp_code "
		hashes   = " hashcode1 hashcode2"
		hostOrIP = "(?:(?:«IP»)|(?:«HOSTNAME»))"
		session  = " src-ip src-port dst-ip dst-port service "
		nat      = "nat-src-ip nat-src-port nat-dst-ip nat-dst-port src-nat-rule-name dst-nat-rule-name "
		policy   = "protocol-id policy-name from-zone to-zone "
	)
	return []renaming{
		rename("CISCO_TAGGED_SYSLOG", "syslog_pri timestamp sysloghost ciscotag"),
		rename("CISCOFW104001", "switch_reason"),
		rename("CISCOFW104002", "switch_reason"),
		rename("CISCOFW105003", named),
		rename("CISCOFW105004", named),
		rename("CISCOFW105005", named),
		rename("CISCOFW105008", named),
		rename("CISCOFW105009", named),
		rename("CISCOFW106001", "direction protocol action"+source+destination+"GREEDYDATA:tcp_flags"+on),
		rename("CISCOFW106006_106007_106010", "action direction protocol"+source+"src_fwuser"+destination+"dst_fwuser DATA:interface reason"),
		rename("CISCOFW106014", "action direction protocol DATA:src_interface src_ip src_fwuser DATA:dst_interface dst_ip dst_fwuser"+icmp, `\s?`, " "),
		rename("CISCOFW106015", "action protocol policy_id"+source+destination+"tcp_flags"+on),
		rename("CISCOFW106021", "action protocol src_ip dst_ip"+on),
		rename("CISCOFW106023", "action protocol"+from+"src_fwuser"+to+"dst_fwuser"+icmp+"policy_id"+hashes, hostOrIP, "«DATA»", hostOrIP, "«DATA»"),
		rename("CISCOFW106100_2_3", "policy_id action protocol src_fwuser"+from+to+"hit_count interval"+hashes, "(?:first hit…)", "«CISCO_INTERVAL»"),
		rename("CISCOFW106100", "policy_id action protocol"+from+"src_fwuser"+to+"src_fwuser hit_count interval"+hashes, "%{CISCO_INTERVAL}", "«CISCO_INTERVAL»"),
		rename("CISCOFW110002", "reason protocol"+from+destination),
		rename("CISCOFW302010", "connection_count connection_count_max"),
		rename("CISCOFW302013_302014_302015_302016", "action direction protocol connection_id"+from+"src_mapped_ip src_mapped_port src_fwuser"+
			to+"dst_mapped_ip dst_mapped_port dst_fwuser duration bytes reason user"),
		rename("CISCOFW302020_302021", "action direction protocol dst_ip icmp_seq_num fwuser src_xlated_ip icmp_code_xlated src_ip icmp_code user", "%{INT}", "«INT»"),
		rename("CISCOFW304001", "src_ip src_fwuser dst_ip dst_url"),
		rename("CISCOFW305011", "action xlate_type protocol"+from+"src_fwuser src_xlated_interface src_xlated_ip DATA:src_xlated_port",
			"%{CISCO_XLATE_TYPE}", "«CISCO_XLATE_TYPE»"),
		rename("CISCOFW313001_313004_313008", "action protocol"+icmp+"src_ip DATA:interface dst_ip"),
		rename("CISCOFW313005", "reason protocol err_protocol DATA:err_src_interface err_src_ip err_src_fwuser DATA:err_dst_interface err_dst_ip err_dst_fwuser "+
			"err_icmp_type err_icmp_code interface protocol orig_src_ip orig_src_port orig_src_fwuser orig_dst_ip orig_dst_port orig_dst_fwuser",
			"%{WORD}", "«WORD»", "%{NOTSPACE}", "«DATA»", `\s+`, "  "),
		rename("CISCOFW321001", "WORD:resource_name resource_limit"),
		rename("CISCOFW402117", "protocol orig_protocol src_ip dst_ip", `\s?`, " ", `\.?`, ""),
		rename("CISCOFW402119", "protocol orig_protocol spi seq_num src_ip user dst_ip", `\s?`, " ", `\s?`, " ", `\s?`, " ", `\.?`, ""),
		rename("CISCOFW419001", "action protocol"+from+to+"reason"),
		rename("CISCOFW419002", "reason"+from+to),
		rename("CISCOFW500004", "reason protocol"+source+destination),
		rename("CISCOFW602303_602304", "protocol direction GREEDYDATA:tunnel_type spi src_ip dst_ip user action", `\s?`, " ", `\s?`, " "),
		rename("CISCOFW710001_710002_710003_710005_710006", "protocol action"+source+to),
		rename("CISCOFW713172", "GREEDYDATA:group src_ip is_remote_natted is_local_natted"),
		rename("CISCOFW733100", "drop_type drop_rate_id drop_rate_current_burst drop_rate_max_burst drop_rate_current_avg drop_rate_max_avg drop_total_count"),

		rename("NETSCREENSESSIONLOG", "date device IPORHOST:_ _ device_id start_time duration policy_id service proto src_zone dst_zone action sent rcvd "+
			"src_ip dst_ip src_port dst_port IPORHOST:src_xlated_ip src_xlated_port IPORHOST:dst_xlated_ip dst_xlated_port session_id reason",
			` .*?…"«DATA»"`, "%{DATA}: start_time=«QUOTEDSTRING»", "»)?", "»)", "»)?", "»)", "»)?", "»)"),
		rename("SHOREWALL", "timestamp nf_host nf_action1 nf_action2 nf_in_interface nf_dst_mac nf_src_mac nf_out_interface nf_src_ip nf_dst_ip "+
			"nf_len nf_tos nf_prec nf_ttl nf_id nf_protocol nf_src_port nf_dst_port",
			"(?:IN=…", "IN=«USERNAME»?.*OUT=(?: *MAC=«COMMONMAC»:«COMMONMAC»?|«USERNAME»).*SRC=«IPV4».*DST=«IPV4»"+
				".*LEN=«WORD».*TOS=«WORD».*PREC=«WORD».*TTL=«INT».*ID=«INT».*PROTO=«WORD».*SPT=«INT»?.*DPT=«INT»?.*"),
		rename("SFW2", "timestamp timestamp _ nf_action nf_in_interface nf_out_interface nf_dst_mac nf_src_mac nf_src_ip nf_dst_ip nf_protocol nf_src_port nf_dst_port",
			".*?…", `\s*kernel\S+\s*(?:%{NAGIOSTIME}\s*)?SFW2-INext-«NOTSPACE»\s*IN=«USERNAME».*OUT=(?:\s*«USERNAME»)?`+
				`\s*MAC=(?:«COMMONMAC»:«COMMONMAC»)?.*SRC=«IP»\s*DST=«IP».*PROTO=«WORD»(?:.*SPT=«INT».*DPT=«INT».*)?`),

		rename("RT_FLOW1", "RT_FLOW_EVENT:event close-reason"+session+nat+policy+"session-id DATA:sent DATA:received elapsed-time"),
		rename("RT_FLOW2", "RT_FLOW_EVENT:event"+session+nat+policy+"session-id"),
		rename("RT_FLOW3", "RT_FLOW_EVENT:event"+session+policy),
	}
}
