weft_c_tests(following SOURCES fixture.c LIBRARIES weft_media)
weft_c_tests(recording SOURCES fixture.c LIBRARIES weft_media)
weft_c_tests(files SOURCES fixture.c LIBRARIES weft_media)
weft_c_tests(stepping SOURCES fixture.c LIBRARIES weft_media LABELS fabric)
