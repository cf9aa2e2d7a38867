# The source archive and the Debian package, both made from the last commit, in build/.
# PGXN wants a version of three parts.
RELEASE = $(VERSION_OF_DDLREPL)$(if $(word 3,$(subst ., ,$(VERSION_OF_DDLREPL))),,.0)
ARCHIVE = $(ROOT)/build/ddlrepl-$(RELEASE).zip
DEB_SOURCE = $(ROOT)/build/deb/ddlrepl-$(RELEASE)
PACKAGER ?= the ddlrepl authors <>

dist:
	@mkdir -p $(ROOT)/build
	sed 's/@VERSION@/$(RELEASE)/' $(ROOT)/META.json.in >$(ROOT)/build/META.json
	git -C $(ROOT) archive --prefix=ddlrepl-$(RELEASE)/ --add-file=$(ROOT)/build/META.json -o $(ARCHIVE) HEAD

deb:
	@$(ROOT)/scripts/packages.sh build deb
	rm -rf $(ROOT)/build/deb && mkdir -p $(DEB_SOURCE)
	git -C $(ROOT) archive HEAD | tar -x -C $(DEB_SOURCE)
	printf 'ddlrepl (%s) unstable; urgency=medium\n\n  * Built from commit %s.\n\n -- %s  %s\n' $(RELEASE) \
	  $$(git -C $(ROOT) rev-parse --short HEAD) '$(PACKAGER)' "$$(git -C $(ROOT) log -1 --format=%cD)" \
	  >$(DEB_SOURCE)/debian/changelog
	cd $(DEB_SOURCE) && unset MAKEFLAGS PG_CONFIG && touch debian/control && pg_buildext updatecontrol && \
	  GNUMAKEFLAGS=-j$$(nproc) dpkg-buildpackage --build=binary --no-sign
