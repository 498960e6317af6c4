weft_c_tests(stepping LIBRARIES weft_client_fixture weft_replicate LABELS fabric)
weft_c_tests(monitoring LIBRARIES weft_replicate)
weft_c_tests(lifecycle LIBRARIES weft_replicate LABELS fabric)
weft_c_tests(health LIBRARIES weft_replicate)
