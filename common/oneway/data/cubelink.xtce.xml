<?xml version="1.0" encoding="UTF-8"?>
<xtce:SpaceSystem name="cubelink" xmlns:xtce="http://www.omg.org/spec/XTCE/20180204"
    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:schemaLocation="http://www.omg.org/spec/XTCE/20180204 https://www.omg.org/spec/XTCE/20180204/SpaceSystem.xsd">
  <xtce:LongDescription>The space packets of cubelink's one-way link, of any APID and size.</xtce:LongDescription>
  <xtce:Header version="1" date="2027-01-04" validationStatus="Working"/>
  <xtce:TelemetryMetaData>
    <xtce:ParameterTypeSet>
      <xtce:IntegerParameterType name="UINT1" signed="false">
        <xtce:IntegerDataEncoding sizeInBits="1" encoding="unsigned"/>
      </xtce:IntegerParameterType>
      <xtce:IntegerParameterType name="UINT2" signed="false">
        <xtce:IntegerDataEncoding sizeInBits="2" encoding="unsigned"/>
      </xtce:IntegerParameterType>
      <xtce:IntegerParameterType name="UINT3" signed="false">
        <xtce:IntegerDataEncoding sizeInBits="3" encoding="unsigned"/>
      </xtce:IntegerParameterType>
      <xtce:IntegerParameterType name="UINT4" signed="false">
        <xtce:IntegerDataEncoding sizeInBits="4" encoding="unsigned"/>
      </xtce:IntegerParameterType>
      <xtce:IntegerParameterType name="UINT11" signed="false">
        <xtce:IntegerDataEncoding sizeInBits="11" encoding="unsigned"/>
      </xtce:IntegerParameterType>
      <xtce:IntegerParameterType name="UINT14" signed="false">
        <xtce:IntegerDataEncoding sizeInBits="14" encoding="unsigned"/>
      </xtce:IntegerParameterType>
      <xtce:IntegerParameterType name="UINT16" signed="false">
        <xtce:IntegerDataEncoding sizeInBits="16" encoding="unsigned"/>
      </xtce:IntegerParameterType>
      <xtce:IntegerParameterType name="UINT56" signed="false" sizeInBits="64">
        <xtce:IntegerDataEncoding sizeInBits="56" encoding="unsigned"/>
      </xtce:IntegerParameterType>
      <xtce:BinaryParameterType name="PLAIN_SYMBOL_TYPE">
        <xtce:BinaryDataEncoding>
          <xtce:SizeInBits>
            <xtce:DynamicValue>
              <xtce:ParameterInstanceRef parameterRef="PKT_LEN"/>
              <xtce:LinearAdjustment slope="8" intercept="-168"/>
            </xtce:DynamicValue>
          </xtce:SizeInBits>
        </xtce:BinaryDataEncoding>
      </xtce:BinaryParameterType>
      <xtce:BinaryParameterType name="ENCRYPTED_SYMBOL_TYPE">
        <xtce:BinaryDataEncoding>
          <xtce:SizeInBits>
            <xtce:DynamicValue>
              <xtce:ParameterInstanceRef parameterRef="PKT_LEN"/>
              <xtce:LinearAdjustment slope="8" intercept="-232"/>
            </xtce:DynamicValue>
          </xtce:SizeInBits>
        </xtce:BinaryDataEncoding>
      </xtce:BinaryParameterType>
      <xtce:BinaryParameterType name="CHECKSUM_TYPE">
        <xtce:BinaryDataEncoding>
          <xtce:SizeInBits><xtce:FixedValue>64</xtce:FixedValue></xtce:SizeInBits>
        </xtce:BinaryDataEncoding>
      </xtce:BinaryParameterType>
      <xtce:BinaryParameterType name="TAG_TYPE">
        <xtce:BinaryDataEncoding>
          <xtce:SizeInBits><xtce:FixedValue>128</xtce:FixedValue></xtce:SizeInBits>
        </xtce:BinaryDataEncoding>
      </xtce:BinaryParameterType>
    </xtce:ParameterTypeSet>
    <xtce:ParameterSet>
      <xtce:Parameter name="VERSION" parameterTypeRef="UINT3" shortDescription="Packet version number: 0"/>
      <xtce:Parameter name="TYPE" parameterTypeRef="UINT1" shortDescription="0, telemetry"/>
      <xtce:Parameter name="SEC_HDR_FLG" parameterTypeRef="UINT1" shortDescription="0, no secondary header"/>
      <xtce:Parameter name="PKT_APID" parameterTypeRef="UINT11" shortDescription="As given by --apid"/>
      <xtce:Parameter name="SEQ_FLGS" parameterTypeRef="UINT2" shortDescription="3, unsegmented"/>
      <xtce:Parameter name="SRC_SEQ_CTR" parameterTypeRef="UINT14" shortDescription="Counts from 0 in each run"/>
      <xtce:Parameter name="PKT_LEN" parameterTypeRef="UINT16" shortDescription="Bytes of the data field, less one"/>
      <xtce:Parameter name="MARKER" parameterTypeRef="UINT16" shortDescription="0xCB4C"/>
      <xtce:Parameter name="FORMAT_VERSION" parameterTypeRef="UINT4" shortDescription="1"/>
      <xtce:Parameter name="KEYED" parameterTypeRef="UINT4" shortDescription="1 if the symbol is encrypted, or else 0"/>
      <xtce:Parameter name="BLOCK" parameterTypeRef="UINT56" shortDescription="The block's id"/>
      <xtce:Parameter name="SOURCES" parameterTypeRef="UINT16" shortDescription="The block's number of source symbols"/>
      <xtce:Parameter name="INDEX" parameterTypeRef="UINT16" shortDescription="The symbol's index, which is below SOURCES for a source symbol"/>
      <xtce:Parameter name="PLAIN_SYMBOL" parameterTypeRef="PLAIN_SYMBOL_TYPE" shortDescription="The symbol"/>
      <xtce:Parameter name="CHECKSUM" parameterTypeRef="CHECKSUM_TYPE" shortDescription="XXH3-64 from FORMAT_VERSION to the symbol's end"/>
      <xtce:Parameter name="ENCRYPTED_SYMBOL" parameterTypeRef="ENCRYPTED_SYMBOL_TYPE" shortDescription="The symbol under ChaCha20"/>
      <xtce:Parameter name="TAG" parameterTypeRef="TAG_TYPE" shortDescription="Its Poly1305 tag"/>
    </xtce:ParameterSet>
    <xtce:ContainerSet>
      <xtce:SequenceContainer name="CCSDSPacket" abstract="true">
        <xtce:EntryList>
          <xtce:ParameterRefEntry parameterRef="VERSION"/>
          <xtce:ParameterRefEntry parameterRef="TYPE"/>
          <xtce:ParameterRefEntry parameterRef="SEC_HDR_FLG"/>
          <xtce:ParameterRefEntry parameterRef="PKT_APID"/>
          <xtce:ParameterRefEntry parameterRef="SEQ_FLGS"/>
          <xtce:ParameterRefEntry parameterRef="SRC_SEQ_CTR"/>
          <xtce:ParameterRefEntry parameterRef="PKT_LEN"/>
        </xtce:EntryList>
      </xtce:SequenceContainer>
      <xtce:SequenceContainer name="CubelinkPacket" abstract="true">
        <xtce:EntryList>
          <xtce:ParameterRefEntry parameterRef="MARKER"/>
          <xtce:ParameterRefEntry parameterRef="FORMAT_VERSION"/>
          <xtce:ParameterRefEntry parameterRef="KEYED"/>
          <xtce:ParameterRefEntry parameterRef="BLOCK"/>
          <xtce:ParameterRefEntry parameterRef="SOURCES"/>
          <xtce:ParameterRefEntry parameterRef="INDEX"/>
        </xtce:EntryList>
        <xtce:BaseContainer containerRef="CCSDSPacket">
          <xtce:RestrictionCriteria>
            <xtce:ComparisonList>
              <xtce:Comparison parameterRef="VERSION" value="0" useCalibratedValue="false"/>
              <xtce:Comparison parameterRef="TYPE" value="0" useCalibratedValue="false"/>
              <xtce:Comparison parameterRef="SEC_HDR_FLG" value="0" useCalibratedValue="false"/>
            </xtce:ComparisonList>
          </xtce:RestrictionCriteria>
        </xtce:BaseContainer>
      </xtce:SequenceContainer>
      <xtce:SequenceContainer name="PlainPacket">
        <xtce:EntryList>
          <xtce:ParameterRefEntry parameterRef="PLAIN_SYMBOL"/>
          <xtce:ParameterRefEntry parameterRef="CHECKSUM"/>
        </xtce:EntryList>
        <xtce:BaseContainer containerRef="CubelinkPacket">
          <xtce:RestrictionCriteria>
            <xtce:ComparisonList>
              <xtce:Comparison parameterRef="MARKER" value="52044" useCalibratedValue="false"/>
              <xtce:Comparison parameterRef="FORMAT_VERSION" value="1" useCalibratedValue="false"/>
              <xtce:Comparison parameterRef="KEYED" value="0" useCalibratedValue="false"/>
            </xtce:ComparisonList>
          </xtce:RestrictionCriteria>
        </xtce:BaseContainer>
      </xtce:SequenceContainer>
      <xtce:SequenceContainer name="EncryptedPacket">
        <xtce:EntryList>
          <xtce:ParameterRefEntry parameterRef="ENCRYPTED_SYMBOL"/>
          <xtce:ParameterRefEntry parameterRef="TAG"/>
        </xtce:EntryList>
        <xtce:BaseContainer containerRef="CubelinkPacket">
          <xtce:RestrictionCriteria>
            <xtce:ComparisonList>
              <xtce:Comparison parameterRef="MARKER" value="52044" useCalibratedValue="false"/>
              <xtce:Comparison parameterRef="FORMAT_VERSION" value="1" useCalibratedValue="false"/>
              <xtce:Comparison parameterRef="KEYED" value="1" useCalibratedValue="false"/>
            </xtce:ComparisonList>
          </xtce:RestrictionCriteria>
        </xtce:BaseContainer>
      </xtce:SequenceContainer>
    </xtce:ContainerSet>
  </xtce:TelemetryMetaData>
</xtce:SpaceSystem>
